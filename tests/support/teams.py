"""A team: its namespace, its TeamStrategy, and a pod at the address of a test's own server."""

import trustme
import yaml

from tests.support.policies import policy
from tests.support.resources import CRD_FILE
from tests.support.tls import server_tls
from webhook_sdk.testing import pod

TEAMS_CRD = yaml.safe_load(CRD_FILE.with_name("teamstrategies.yaml").read_text())
CA = trustme.CA()
ALLOWED = {"strategies": "allowed"}


def team_policy(strategies=None, teams=None, **keys):
    settings = {"namespaceSelector": {"matchLabels": ALLOWED}, "timeout": "20s", **(teams or {})}
    return policy(strategies, teamStrategies=settings, **keys)


def team_tls(namespace):
    return server_tls(CA, f"hook.{namespace}.svc")


def team_strategy(namespace, name="tidy", service=None, **spec):
    bundle = CA.cert_pem.bytes().decode()
    return {
        "apiVersion": "descheduler-host.io/v1alpha1",
        "kind": "TeamStrategy",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"service": {"name": "hook", **(service or {})}, "caBundle": bundle, **spec},
    }


def backing(namespace, port, *, labels=ALLOWED, service=None, spec=None, **pod_keys):
    """Gives the Namespace, the Service and the pod. The pod has no owner, so it is no candidate."""
    ports = [{"name": "https", "containerPort": port}]
    containers = [{"name": "app", "image": "app:1", "ports": ports}]
    served = {"selector": {"app": "hook"}, "ports": [{"port": 443, "targetPort": "https"}]}
    return [
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": namespace, "labels": labels},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": namespace, "name": "hook"},
            "spec": served | (service or {}),
        },
        pod(
            "hook",
            "n2",
            namespace=namespace,
            owner="",
            labels={"app": "hook"},
            spec={"containers": containers, **(spec or {})},
            status={"podIP": "127.0.0.1"},
            **pod_keys,
        ),
    ]
