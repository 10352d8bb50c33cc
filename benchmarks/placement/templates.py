"""Random pod specs that, between them, meet every filter and score that is modelled."""

from random import Random
from typing import Any

Object = dict[str, Any]

HOSTNAME, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
GPU = "example.com/gpu"
NAMESPACES = {"shop": "front", "blog": "front", "data": "back"}  # the value is a label, `team`
ZONES, TIERS, DISKS = ("a", "b", "c"), ("web", "cache", "db"), ("ssd", "hdd")
IMAGE_MIB = {"small:1": 40, "medium:latest": 400, "large:2": 1500}
RUNTIME_CLASS, OVERHEAD = "sandbox", {"cpu": "250m", "memory": "120Mi"}


class Templates:
    def __init__(self, random: Random, nodes: list[str], apps: list[str]) -> None:
        self._random, self._nodes, self._apps = random, nodes, apps

    def spec(self, app: str) -> Object:
        chance = self._chance
        spec: Object = {"containers": [self._container(f"app{i}") for i in self._one_or_two()]}
        if chance(0.2):
            spec["initContainers"] = [
                self._container(f"init{i}") | ({"restartPolicy": "Always"} if chance(0.5) else {})
                for i in self._one_or_two()
            ]
        if chance(0.05):
            spec |= {"runtimeClassName": RUNTIME_CLASS}
        if chance(0.04):
            spec["containers"] = [{"name": "app", "image": "small:1"}]
            spec["resources"] = {"requests": {"cpu": "1", "memory": "1Gi"}}
            spec.pop("initContainers", None)
        if chance(0.1):
            spec["nodeSelector"] = {"disk": self._random.choice(DISKS)}
        if chance(0.4):
            spec["tolerations"] = self._tolerations()
        if chance(0.35):
            spec["topologySpreadConstraints"] = self._spread(app)
        spec["affinity"] = {
            "nodeAffinity": self._node_affinity(),
            "podAffinity": self._pod_rules(app, 0.12),
            "podAntiAffinity": self._pod_rules(app, 0.15),
        }
        return spec

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _one_or_two(self) -> range:
        return range(1 + self._chance(0.3))

    def _container(self, name: str) -> Object:
        choice = self._random.choice
        requests = {
            "cpu": choice([None, "0", "100m", "250m", "500m", "1", "1500m", "3"]),
            "memory": choice([None, "128Mi", "500M", "1Gi", "2Gi", "6Gi"]),
            "ephemeral-storage": "30Gi" if self._chance(0.06) else None,
        }
        container: Object = {
            "name": name,
            "image": choice(["small:1", "medium", "large:2", "absent:1", "absent:1"]),
            "resources": {
                "requests": {key: amount for key, amount in requests.items() if amount},
                "limits": {GPU: "1"} if self._chance(0.06) else {},
            },
        }
        if self._chance(0.12):
            port = {
                "containerPort": 80,
                # The containers of one pod may not share a port.
                "hostPort": 8000 + int(name[-1]),
                "protocol": choice(["TCP", "TCP", "UDP"]),
                "hostIP": choice(["", "", "0.0.0.0", "127.0.0.1", "127.0.0.2"]),
            }
            container["ports"] = [port]
        return container

    def _tolerations(self) -> list[Object]:
        known: list[Object] = [
            {"key": "dedicated", "operator": "Exists"},
            {"key": "dedicated", "value": "batch"},
            {"key": "dedicated", "value": "infra", "effect": "NoSchedule"},
            {"key": "spot", "operator": "Exists", "effect": "PreferNoSchedule"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
            {"operator": "Exists"},
        ]
        return self._random.sample(known, len(self._one_or_two()))

    def node_term(self) -> Object:
        random = self._random
        if self._chance(0.12):
            operator, name = random.choice(["In", "NotIn"]), random.choice(self._nodes)
            return {"matchFields": [_test("metadata.name", operator, name)]}
        tests = [
            _test(ZONE, "In", *random.sample(ZONES, 2)),
            _test(ZONE, "NotIn", random.choice(ZONES)),
            _test("disk", "In", random.choice(DISKS)),
            _test(RACK, random.choice(["Exists", "DoesNotExist"])),
            _test("generation", random.choice(["Gt", "Lt"]), str(random.randint(2, 4))),
        ]
        return {"matchExpressions": random.sample(tests, len(self._one_or_two()))}

    def _node_affinity(self) -> Object:
        rules: Object = {}
        if self._chance(0.2):
            rules["requiredDuringSchedulingIgnoredDuringExecution"] = {
                "nodeSelectorTerms": [self.node_term() for _ in self._one_or_two()]
            }
        if self._chance(0.25):
            rules["preferredDuringSchedulingIgnoredDuringExecution"] = [
                {"weight": self._random.randint(1, 100), "preference": self.node_term()}
                for _ in self._one_or_two()
            ]
        return rules

    def _selector(self, app: str) -> Object:
        random = self._random
        if self._chance(0.04):
            return {}
        selectors: list[Object] = [
            {"matchLabels": {"app": app}},
            {"matchLabels": {"app": app}},
            {"matchLabels": {"app": random.choice(self._apps)}},
            {"matchLabels": {"tier": random.choice(TIERS)}},
            {"matchExpressions": [_test("app", "In", app, random.choice(self._apps))]},
            {"matchExpressions": [_test("tier", "NotIn", random.choice(TIERS))]},
        ]
        return random.choice(selectors)

    def _pod_term(self, app: str) -> Object:
        random = self._random
        scopes: list[Object] = [
            {},
            {},
            {"namespaces": random.sample(list(NAMESPACES), 2)},
            {"namespaceSelector": {}},
            {"namespaceSelector": {"matchLabels": {"team": "front"}}},
            {"namespaces": ["shop"], "namespaceSelector": {"matchLabels": {"team": "back"}}},
        ]
        term = {
            "labelSelector": self._selector(app),
            "topologyKey": random.choice([HOSTNAME, HOSTNAME, ZONE, RACK]),
        }
        if self._chance(0.1):
            term[random.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["version"]
        return term | random.choice(scopes)

    def _pod_rules(self, app: str, required: float) -> Object:
        rules: Object = {}
        if self._chance(required):
            terms = [self._pod_term(app) for _ in self._one_or_two()]
            rules["requiredDuringSchedulingIgnoredDuringExecution"] = terms
        if self._chance(0.15):
            rules["preferredDuringSchedulingIgnoredDuringExecution"] = [
                {"weight": self._random.randint(1, 100), "podAffinityTerm": self._pod_term(app)}
                for _ in self._one_or_two()
            ]
        return rules

    def _spread(self, app: str) -> list[Object]:
        random, constraints = self._random, []
        kinds = [
            (k, w) for k in (HOSTNAME, ZONE, RACK) for w in ("DoNotSchedule", "ScheduleAnyway")
        ]
        for key, when in random.sample(kinds, random.randint(1, 3)):
            constraint: Object = {
                "topologyKey": key,
                "whenUnsatisfiable": when,
                "maxSkew": random.choice([1, 1, 2, 3]),
                "labelSelector": self._selector(app),
            }
            for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
                if self._chance(0.5):
                    constraint[policy] = random.choice(["Honor", "Ignore"])
            if when == "DoNotSchedule" and self._chance(0.25):
                constraint["minDomains"] = random.randint(2, 5)
            if self._chance(0.2):
                constraint["matchLabelKeys"] = ["version"]
            constraints.append(constraint)
        return constraints


def _test(key: str, operator: str, *values: str) -> Object:
    return {"key": key, "operator": operator, "values": list(values)}
