"""Measured usage, from metrics-server or Prometheus."""
