"""Wiring the pipeline to a snapshot or to a live cluster."""
