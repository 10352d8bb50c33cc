"""The `descheduler-host` command."""
