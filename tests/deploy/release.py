"""A real `helm install` of the chart, whose pods the test runs itself."""

from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count

from tests.deploy.helm import CHART, NAME, NAMESPACE, Manifests, helm
from tests.deploy.replica import Replica
from tests.support.api import Api
from tests.support.processes import BIN, free_port, run, wait_until
from webhook_sdk.testing import pod

ACCOUNT = f"system:serviceaccount:{NAMESPACE}:{NAME}"
HERE = f"/api/v1/namespaces/{NAMESPACE}"
PROBE = f"{HERE}/pods/probe?dryRun=All"
BRIEF_LEASE = {"leaseDuration": "10s", "renewDeadline": "9s", "retryPeriod": "500ms"}
_RESOURCES = {
    "api/v1": ["configmaps", "secrets", "serviceaccounts", "services"],
    "apis/batch/v1": ["jobs"],
    "apis/policy/v1": ["poddisruptionbudgets"],
    "apis/scheduling.k8s.io/v1": ["priorityclasses"],
    "apis/rbac.authorization.k8s.io/v1": [
        "clusterroles", "clusterrolebindings", "roles", "rolebindings",
    ],
    "apis/admissionregistration.k8s.io/v1": [
        "mutatingwebhookconfigurations", "validatingadmissionpolicies",
        "validatingadmissionpolicybindings", "validatingwebhookconfigurations",
    ],
}  # fmt: skip


def ending(pod):
    return "deletionTimestamp" in pod["metadata"]


class Release:
    def __init__(self, cluster, folder, stack):
        self._cluster, self._folder, self._stack, self._numbers = cluster, folder, stack, count()
        admin = cluster.write_kubeconfig("helm", {"token": cluster.tokens["setup"]})
        self.helm = partial(helm, admin)
        self._policies, self._webhook_port = [], None
        self.manifests = self.hooks = None

    def install(self, **values):
        # The test runs the pods itself, so the real ones stay Pending and out of the way.
        values = {"deschedulingInterval": "1h", "nodeSelector": {"no": "node"}, **values}
        # A host that a test has killed is not waited for long.
        values.setdefault("leaderElection", BRIEF_LEASE)
        moves = (values.get("deschedulerPolicy") or {}).get("moves", {})
        if moves.get("steer") or moves.get("guardDrains"):
            self._keep_the_webhook_on_loopback()
            values["cmdOptions"] = {"secure-port": self._webhook_port}
        verb = "upgrade" if self.manifests else "install"
        if verb == "install":
            self._stack.callback(self.helm, "uninstall", NAME, "--no-hooks")
        done = self.helm(verb, NAME, CHART, "--create-namespace", values=values)
        assert done.returncode == 0, done.stderr
        self.manifests = Manifests(self.helm("get", "manifest", NAME))
        self.hooks = Manifests(self.helm("get", "hooks", NAME))
        for file in self._policies:
            file.write_text(self.manifests.policy)

    def _keep_the_webhook_on_loopback(self):
        """Helm adopts this Service, so the API server never dials a cluster IP."""
        self._webhook_port = self._webhook_port or free_port()
        name, api = f"{NAME}-steering", self._cluster.api
        metadata = {
            "name": name,
            "namespace": NAMESPACE,
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {
                "meta.helm.sh/release-name": NAME,
                "meta.helm.sh/release-namespace": NAMESPACE,
            },
        }
        spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
        if not api.get(f"{HERE}/services/{name}"):
            api.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})

    def uninstall(self):
        """Runs the hook's pod, and returns how that and helm ended."""
        api, selector = self._cluster.api, f"job-name={NAME}-cleanup"
        with ThreadPoolExecutor(1) as pool:
            helm = pool.submit(self.helm, "uninstall", NAME, "--timeout=90s")
            [made] = wait_until(
                lambda: api.items(f"{HERE}/pods", labelSelector=selector), "the Job"
            )
            command, kubeconfig, _ = self._prepare(made["spec"])
            done = run(*command, f"--kubeconfig={kubeconfig}")
            status = {"status": {"phase": "Succeeded"}}
            api.patch(f"{HERE}/pods/{made['metadata']['name']}/status", status)
            return done, helm.result()

    def pods(self):
        """The chart's own pod objects, terminating ones included."""
        selector = f"app.kubernetes.io/instance={NAME}"
        return self._cluster.api.items(f"{HERE}/pods", labelSelector=selector)

    def placed(self, count):
        """Waits for that many of them to run, and for no other to be left."""

        def settled():
            pods = self.pods()
            running = [p for p in pods if p["status"]["phase"] == "Running" and not ending(p)]
            return len(running) == len(pods) == count and pods

        return wait_until(settled, "the host's pods")

    def policy_folder(self):
        return self._mounted(self.manifests.pod["volumes"][0])

    def _mounted(self, volume):
        """A new folder with what a kubelet would mount from a ConfigMap or a Secret."""
        api = self._cluster.api
        if "secret" in volume:
            stored = api.get(f"{HERE}/secrets/{volume['secret']['secretName']}")["data"]
            data = {name: b64decode(text).decode() for name, text in stored.items()}
        else:
            data = api.get(f"{HERE}/configmaps/{volume['configMap']['name']}")["data"]
        (mount := self._folder / f"volume-{next(self._numbers)}").mkdir()
        for name, text in data.items():
            (mount / name).write_text(text)
        return mount

    def token(self):
        account = self.manifests.pod["serviceAccountName"]
        return self._cluster.service_account_token(account, NAMESPACE)

    def send(self, *request):
        """With the host's token."""
        with closing(Api(self._cluster.url, self._cluster.ca_file, self.token())) as api:
            return api.send(*request)

    def await_admission_policy(self):
        api = self._cluster.api
        api.add(pod("probe", "nowhere", owner="", namespace=NAMESPACE))
        patch = "PATCH", PROBE, {"metadata": {"labels": {"a": "b"}}}
        wait_until(lambda: "ValidatingAdmissionPolicy" in self.send(*patch).text, "the policy")
        api.delete_pod("probe", NAMESPACE)

    def _prepare(self, spec):
        """The pod's command with its volumes in place, its kubeconfig, and its policy's folder."""
        [container], account = spec["containers"], spec["serviceAccountName"]
        folders = {volume["name"]: self._mounted(volume) for volume in spec["volumes"]}
        args = container["args"]
        for mount in container["volumeMounts"]:
            args = [a.replace(mount["mountPath"], str(folders[mount["name"]])) for a in args]
        token = self._cluster.service_account_token(account, NAMESPACE)
        kubeconfig = self._cluster.write_kubeconfig(account, {"token": token})
        return [BIN / "descheduler-host", *args], kubeconfig, folders["policy"]

    def start(self, address="127.0.0.1", port=None, pod_name="none"):
        """Its policy follows later upgrades, as a mounted ConfigMap does."""
        command, kubeconfig, mount = self._prepare(self.manifests.pod)
        self._policies.append(mount / "policy.yaml")
        port, env = port or self._webhook_port, {"HOSTNAME": pod_name}
        replica = Replica(command, kubeconfig, mount / "log", port, address, env)
        return self._stack.enter_context(replica)

    def denied(self, *, restarts=False):
        """What the host was denied. A server that restarts denies all until it has its roles."""
        denied, allowed = set(), set()
        for entry in self._cluster.audit():
            if entry["user"].get("username") == ACCOUNT and entry["requestURI"] != PROBE:
                action = entry["verb"], entry["requestURI"].partition("?")[0]
                (denied if entry["responseStatus"]["code"] == 403 else allowed).add(action)
        return denied - allowed if restarts else denied

    def remains(self):
        """The release's objects that exist."""
        return [
            f"{resource}/{item['metadata']['name']}"
            for group, resources in _RESOURCES.items()
            for resource in resources
            for item in self._cluster.api.items(
                f"/{group}/{resource}", labelSelector=f"app.kubernetes.io/instance={NAME}"
            )
        ]

    def caller(self, role):
        """The token of an account that has the rules of one of the chart's roles."""
        path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{NAME}-{role}"
        return self._cluster.token_with(*self._cluster.api.get(path)["rules"])


@contextmanager
def released(cluster, folder, *, restarts=False, denials=False):
    """Unless `denials` are expected, it checks that the host was never denied anything."""
    with ExitStack() as stack:
        yield (release := Release(cluster, folder, stack))
        assert denials or release.denied(restarts=restarts) == set()
