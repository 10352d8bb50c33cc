"""How the process is to run, as its flags say."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Schedule:
    interval: float
    min_gap: float
    dry_run: bool


@dataclass(frozen=True, kw_only=True)
class Serving:
    address: str
    port: int
    advertise_address: str | None
    cert_file: str | None
    key_file: str | None
    tls13_only: bool
    share_port: bool
    metrics: bool
    check_callers: bool


@dataclass(frozen=True, kw_only=True)
class Tracing:
    endpoint: str
    ca_file: str
    service_name: str
    namespace: str
    sample_rate: float
