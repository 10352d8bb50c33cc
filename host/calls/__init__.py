"""Asking strategies and vetoes: over HTTP, in this process, or by evaluating a resource."""
