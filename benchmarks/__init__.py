"""Measurements of the host. Run `python -m benchmarks --help`."""
