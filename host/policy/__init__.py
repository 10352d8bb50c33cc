"""From a policy file to the profiles that a cycle runs."""
