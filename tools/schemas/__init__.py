"""Writes schemas/, and the Go and TypeScript types, from the Python types.

No outside generator is used, so that `make schemas` needs only Python.
"""
