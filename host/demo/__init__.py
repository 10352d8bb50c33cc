"""A bundled cluster, a policy and a webhook, to show a cycle with nothing set up."""
