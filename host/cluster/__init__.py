"""The state of a cluster as slim, immutable values, wherever it was read from."""
