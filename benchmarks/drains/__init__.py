"""Rolling a pool of nodes with each kind of drain."""
