"""The flags of the evicting command: all of upstream's, and a few of ours."""

import argparse
from argparse import Namespace
from ipaddress import ip_address

from host.cli import flags as f
from host.errors import InputError
from host.logs import log
from host.service.options import Schedule, Serving, Tracing
from webhook_sdk.selectors import is_subdomain

_GATES = ("EvictionsInBackground", "AllAlpha", "AllBeta")
_TLS_VERSIONS = ("", "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")
_UNBUFFERED = "logs go to standard error, unbuffered"
_HTTP1 = "the server speaks HTTP/1.1"
_TLS_DEFAULTS = "Python's defaults apply: TLS 1.2 or later, with forward secrecy"
# These flags are accepted so that upstream's manifests work. Each maps to whether it is a switch,
# and why it has no effect.
_WITHOUT_EFFECT = {
    "vmodule": (False, "use --v"),
    "log-flush-frequency": (False, _UNBUFFERED),
    "log-text-split-stream": (True, _UNBUFFERED),
    "log-json-split-stream": (True, _UNBUFFERED),
    "log-text-info-buffer-size": (False, _UNBUFFERED),
    "log-json-info-buffer-size": (False, _UNBUFFERED),
    "cert-dir": (False, "the generated certificate stays in memory"),
    "tls-sni-cert-key": (False, "one certificate is served"),
    "tls-cipher-suites": (False, _TLS_DEFAULTS),
    "tls-curve-preferences": (False, _TLS_DEFAULTS),
    "enable-http2": (True, _HTTP1),
    "disable-http2-serving": (True, _HTTP1),
    "http2-max-streams-per-connection": (False, _HTTP1),
    "permit-address-sharing": (True, "it is always on"),
    "otel-fallback-no-op-on-error": (True, "it is always on"),
}


def add_service_flags(parser: f.Parser) -> None:
    parser.add_argument(
        "--logging-format", choices=("text", "json"), default="text", help="of the log lines"
    )
    add_feature_gates(parser)
    service = parser.add_argument_group("service")
    _add_duration(
        service,
        "--descheduling-interval",
        "0",
        "from the start of one cycle to the next; 0 runs one and exits",
    )
    _add_duration(service, "--min-run-gap", "1s", "the least pause between two runs that evict")
    f.add_switch(service, "--leader-elect", "let only one replica work at a time")
    _add_duration(
        service, "--leader-elect-lease-duration", "137s", "how long a silent leader is waited for"
    )
    _add_duration(
        service,
        "--leader-elect-renew-deadline",
        "107s",
        "how long a leader goes on without a renewal",
    )
    _add_duration(service, "--leader-elect-retry-period", "26s", "between attempts")
    service.add_argument("--leader-elect-resource-lock", choices=("leases",), default="leases")
    add_lease_name(service, default="descheduler")
    _add_serving(parser.add_argument_group("HTTPS"))
    tracing = parser.add_argument_group("tracing")
    tracing.add_argument(
        "--otel-collector-endpoint", default="", metavar="HOST:PORT", help="turns tracing on"
    )
    tracing.add_argument(
        "--otel-transport-ca-cert", default="", metavar="FILE", help="turns TLS on"
    )
    tracing.add_argument("--otel-service-name", default="descheduler", metavar="NAME")
    tracing.add_argument("--otel-trace-namespace", default="", metavar="NAME")
    tracing.add_argument("--otel-sample-rate", type=f.rate, default=1, metavar="RATE")
    for name, (is_switch, _) in _WITHOUT_EFFECT.items():
        parser.add_argument(
            f"--{name}",
            nargs="?" if is_switch else None,
            const="true" if is_switch else None,
            help=argparse.SUPPRESS,
        )


def add_feature_gates(parser: f.Parser) -> None:
    parser.add_argument(
        "--feature-gates", type=_gates, action="append", default=[], metavar="NAME=BOOL,...",
        help="accepted, and not needed: EvictionsInBackground is always on",
    )  # fmt: skip


def _add_serving(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--bind-address", type=_address, default="0.0.0.0", metavar="IP", help="default 0.0.0.0"
    )
    group.add_argument(
        "--secure-port",
        type=f.count,
        default=10258,
        metavar="PORT",
        help="default 10258; 0 for none",
    )
    group.add_argument(
        "--advertise-address",
        type=_address,
        metavar="IP",
        help="where other replicas reach this one",
    )
    group.add_argument(
        "--trigger-auth",
        choices=("kubernetes", "none"),
        default="kubernetes",
        help="who checks the callers of /api/v1",
    )
    group.add_argument("--tls-cert-file", metavar="FILE", help="instead of a generated certificate")
    group.add_argument("--tls-private-key-file", metavar="FILE", help="its key")
    group.add_argument(
        "--tls-min-version",
        choices=_TLS_VERSIONS,
        default="",
        metavar="VERSION",
        help="VersionTLS12 or VersionTLS13",
    )
    f.add_switch(group, "--permit-port-sharing", "set SO_REUSEPORT")
    f.add_switch(group, "--disable-metrics", "do not serve /metrics")


def _add_duration(
    group: argparse._ArgumentGroup, flag: str, default: str, explanation: str
) -> None:
    group.add_argument(
        flag,
        type=f.duration,
        default=default,
        metavar="DURATION",
        help=f"{explanation} (default {default})",
    )


def _address(text: str) -> str:
    try:
        return str(ip_address(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected an IP address, got {text!r}") from None


def add_lease_name(group: argparse._ArgumentGroup, *, default: str | None) -> None:
    group.add_argument("--leader-elect-resource-name", type=_name, default=default, metavar="NAME")
    group.add_argument(
        "--leader-elect-resource-namespace", type=_name, default="kube-system", metavar="NAME"
    )


def _name(text: str) -> str:
    if not is_subdomain(text):
        raise argparse.ArgumentTypeError(f"expected a lower-case Kubernetes name, got {text!r}")
    return text


def _gates(text: str) -> dict[str, bool]:
    gates = {}
    for entry in filter(str.strip, text.split(",")):
        name, _, value = (part.strip() for part in entry.partition("="))
        if name not in _GATES:
            raise argparse.ArgumentTypeError(
                f"unknown gate {name!r}; expected one of {', '.join(_GATES)}"
            )
        gates[name] = f.boolean(value)
    return gates


def check_service_flags(flags: Namespace) -> None:
    """Raises InputError for invalid flags, and warns once of those that do nothing."""
    if flags.secure_port > 65535:
        raise InputError("--secure-port must be at most 65535")
    if bool(flags.tls_cert_file) != bool(flags.tls_private_key_file):
        raise InputError("--tls-cert-file and --tls-private-key-file go together")
    if flags.leader_elect and not flags.descheduling_interval:
        raise InputError("--leader-elect needs --descheduling-interval")
    deadline, retry = flags.leader_elect_renew_deadline, flags.leader_elect_retry_period
    if flags.leader_elect and not flags.leader_elect_lease_duration > deadline > 1.2 * retry > 0:
        raise InputError(
            "the lease duration must exceed the renew deadline, and that 1.2 times the retry period"
        )
    for name, (_, why) in _WITHOUT_EFFECT.items():
        if getattr(flags, name.replace("-", "_")) is not None:
            log.warning("--%s has no effect here: %s", name, why)
    if flags.tls_min_version in ("VersionTLS10", "VersionTLS11"):
        log.warning("--tls-min-version has no effect here: %s", _TLS_DEFAULTS)
    if flags.leader_elect and flags.dry_run:
        log.warning("--leader-elect has no effect with --dry-run")
    serves_api = flags.descheduling_interval and flags.secure_port
    if (
        serves_api
        and flags.trigger_auth == "none"
        and not ip_address(flags.bind_address).is_loopback
    ):
        log.warning("with --trigger-auth=none, anyone who reaches the port can start a run")


def schedule_from(flags: Namespace) -> Schedule:
    return Schedule(
        interval=flags.descheduling_interval, min_gap=flags.min_run_gap, dry_run=flags.dry_run
    )


def serving_from(flags: Namespace) -> Serving:
    return Serving(
        address=flags.bind_address,
        port=flags.secure_port,
        advertise_address=flags.advertise_address,
        cert_file=flags.tls_cert_file,
        key_file=flags.tls_private_key_file,
        tls13_only=flags.tls_min_version == "VersionTLS13",
        share_port=flags.permit_port_sharing,
        metrics=not flags.disable_metrics,
        check_callers=flags.trigger_auth != "none",
    )


def tracing_from(flags: Namespace) -> Tracing:
    return Tracing(
        endpoint=flags.otel_collector_endpoint,
        ca_file=flags.otel_transport_ca_cert,
        service_name=flags.otel_service_name,
        namespace=flags.otel_trace_namespace,
        sample_rate=min(max(flags.otel_sample_rate, 0), 1),
    )
