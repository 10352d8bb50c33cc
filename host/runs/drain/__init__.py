"""The command `drain`: its checks, its cycles, and its account of what is left."""
