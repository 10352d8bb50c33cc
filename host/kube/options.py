"""Which cluster to talk to, and how fast."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    kubeconfig: str | None = None
    context: str | None = None
    # A `kubernetes.client.ApiClient`, whose settings take the place of a kubeconfig.
    api_client: object = None
    # As upstream's flags: 0 means 5 and 10, and a negative rate means no limit.
    qps: float = 0
    burst: int = 0
    # A run that evicts never picks up whichever cluster the user last looked at.
    allow_home_config: bool = False
