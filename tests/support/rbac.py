"""The permissions that upstream's chart grants."""


def rule(group, resource, *verbs):
    return {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}


_READ = ("get", "list", "watch")
UPSTREAM_RULES = [
    *(rule("", name, *_READ) for name in ("nodes", "namespaces", "pods", "persistentvolumeclaims")),
    rule("scheduling.k8s.io", "priorityclasses", *_READ),
    rule("policy", "poddisruptionbudgets", *_READ),
    rule("", "pods/eviction", "create"),
    rule("events.k8s.io", "events", "create", "update"),
    rule("coordination.k8s.io", "leases", "create", "update"),
    rule("coordination.k8s.io", "leases", "get", "patch", "delete")
    | {"resourceNames": ["descheduler"]},
]


def without(resource):
    return [entry for entry in UPSTREAM_RULES if entry["resources"] != [resource]]
