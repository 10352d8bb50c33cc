"""The long-running service: its cache, its queue of runs, and its HTTPS endpoints."""
