"""The parts of a pod or node that keep Kubernetes' own shape on the wire.

The docstring under each field becomes its description in the JSON Schemas.
"""

from collections.abc import Mapping

from msgspec import Struct, field

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

Labels = Mapping[str, str]


class Record(Struct, frozen=True, rename="camel", gc=False):
    """Immutable, with camelCase keys. Records hold no cycles, so the collector skips them."""


class Requirement(Record, frozen=True, kw_only=True):
    """One test of a label or field."""

    key: str
    """The label key, or `metadata.name` in `matchFields`."""
    operator: str
    """In, NotIn, Exists or DoesNotExist. Node selectors also have Gt and Lt."""
    values: tuple[str, ...] = ()
    """The operands: some for In and NotIn, one for Gt and Lt, otherwise none."""


class LabelSelector(Record, frozen=True, kw_only=True):
    """A Kubernetes label selector. An empty one selects everything."""

    match_labels: Labels = {}
    """Labels that must all be present with these values."""
    match_expressions: tuple[Requirement, ...] = ()
    """Tests that must all hold."""


class NodeSelectorTerm(Record, frozen=True, kw_only=True):
    """Tests that a node must all pass. An empty term matches no node."""

    match_expressions: tuple[Requirement, ...] = ()
    """Tests of the node's labels."""
    match_fields: tuple[Requirement, ...] = ()
    """Tests of the node's name."""


class NodeSelector(Record, frozen=True, kw_only=True):
    """A required node affinity."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()
    """A node must match at least one."""


class PreferredTerm(Record, frozen=True, kw_only=True):
    """A weighted preference for some nodes."""

    weight: int = 0
    """What a matching node scores, from 1 to 100."""
    preference: NodeSelectorTerm = NodeSelectorTerm()
    """The nodes that are preferred."""


class NodeAffinity(Record, frozen=True, kw_only=True):
    """The nodes that a pod needs or prefers."""

    required: NodeSelector | None = field(default=None, name=REQUIRED)
    """The nodes that the pod may run on."""
    preferred: tuple[PreferredTerm, ...] = field(default=(), name=PREFERRED)
    """The nodes that the pod prefers."""


class PodAffinityTerm(Record, frozen=True, kw_only=True):
    """A set of pods, and what counts as being near them."""

    label_selector: LabelSelector | None = None
    """Selects the pods. Null selects none."""
    namespaces: tuple[str, ...] = ()
    """Namespaces to look in. With none and no `namespaceSelector`, the pod's own."""
    namespace_selector: LabelSelector | None = None
    """Selects more namespaces to look in."""
    topology_key: str = ""
    """Nodes with the same value of this label are near each other."""


class WeightedPodAffinityTerm(Record, frozen=True, kw_only=True):
    """A weighted preference about other pods."""

    weight: int = 0
    """The strength of the preference, from 1 to 100."""
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()
    """The pods that it concerns."""


class PodAffinity(Record, frozen=True, kw_only=True):
    """Rules about being near other pods, or away from them."""

    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)
    """Rules that must all hold."""
    preferred: tuple[WeightedPodAffinityTerm, ...] = field(default=(), name=PREFERRED)
    """Preferences."""


class Affinity(Record, frozen=True, kw_only=True):
    """A pod's `spec.affinity`. A part that the pod lacks is present and empty."""

    node_affinity: NodeAffinity = NodeAffinity()
    """Rules about nodes."""
    pod_affinity: PodAffinity = PodAffinity()
    """Pods to be near."""
    pod_anti_affinity: PodAffinity = PodAffinity()
    """Pods to stay away from."""


class Taint(Record, frozen=True, kw_only=True):
    """A mark that keeps pods off a node unless they tolerate it."""

    key: str
    """The taint's key."""
    value: str = ""
    """The taint's value; may be empty."""
    effect: str
    """NoSchedule, PreferNoSchedule or NoExecute."""


class Toleration(Record, frozen=True, kw_only=True):
    """Taints that a pod accepts."""

    key: str = ""
    """The key that it covers. Empty covers all."""
    operator: str = ""
    """Equal (also when empty), Exists, Gt or Lt."""
    value: str = ""
    """What the taint's value is compared with."""
    effect: str = ""
    """The effect that it covers. Empty covers all."""
    toleration_seconds: int | None = None
    """How long the pod may stay under a NoExecute taint. Null means for ever."""


class TopologySpreadConstraint(Record, frozen=True, kw_only=True):
    """How evenly some pods must be spread."""

    max_skew: int = 1
    """The greatest allowed difference between the counts of two domains."""
    topology_key: str = ""
    """The node label whose values are the domains."""
    when_unsatisfiable: str = "DoNotSchedule"
    """DoNotSchedule or ScheduleAnyway."""
    label_selector: LabelSelector | None = None
    """Selects the pods to count. Null selects none."""
    match_label_keys: tuple[str, ...] = ()
    """Labels whose values on this pod narrow the selector."""
    min_domains: int | None = None
    """The number of domains that the scheduler assumes at least."""
    node_affinity_policy: str = "Honor"
    """Honor counts only the nodes that the pod's node selector and affinity allow; or Ignore."""
    node_taints_policy: str = "Ignore"
    """Honor counts only the nodes whose taints the pod tolerates; or Ignore."""
