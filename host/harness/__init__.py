"""The harness tests a webhook with the host's own pipeline, and needs no cluster.

Authors reach it through `webhook_sdk.testing` and the `descheduler-sdk` command.
"""
