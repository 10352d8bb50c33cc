"""Each module has a `measure` that yields the figures of one part."""
