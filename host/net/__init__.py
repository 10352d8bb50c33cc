"""What the clients of the API server, webhooks and Prometheus have in common."""
