"""The descheduler: it shows pods to strategies, checks their decisions, and evicts.

The names in `__all__` are the public API. Other modules may change.
"""

# ruff: noqa: E402 - the check has to come before the imports that it guards
from host.installation import check_sdk

check_sdk()

from host.cli.main import main
from host.cycle.report import Report
from host.errors import ClusterError, InputError
from host.library import Descheduler

__all__ = ["ClusterError", "Descheduler", "InputError", "Report", "main"]
