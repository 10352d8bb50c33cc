"""The placement model against the real kube-scheduler, on seeded random clusters."""
