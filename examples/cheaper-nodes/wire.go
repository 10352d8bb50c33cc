// Code generated from descheduler-host's schemas/openapi.json. DO NOT EDIT.

package main

import (
	"encoding/json"
	"time"
)

// Targets are the nodes on which a pod should land. The zero value means any node.
type Targets struct{ names []string }

// OnlyNodes means these nodes and no others. With no names, or a nil slice, no node would do.
func OnlyNodes(names ...string) Targets { return Targets{append([]string{}, names...)} }

// Names returns nil only if any node would do.
func (t Targets) Names() []string { return t.names }

func (t Targets) MarshalJSON() ([]byte, error) { return json.Marshal(t.names) }

func (t *Targets) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &t.names) }

// A pod's `spec.affinity`. A part that the pod lacks is present and empty.
type Affinity struct {
	// Rules about nodes.
	NodeAffinity NodeAffinity `json:"nodeAffinity"`
	// Pods to be near.
	PodAffinity PodAffinity `json:"podAffinity"`
	// Pods to stay away from.
	PodAntiAffinity PodAffinity `json:"podAntiAffinity"`
}

// How many more evictions the host will admit. What is not listed has no limit.
type Budget struct {
	// Evictions left for this strategy in this cycle; null if there is no limit.
	Total *int64 `json:"total"`
	// Evictions left, by node name.
	Nodes map[string]int64 `json:"nodes"`
	// Evictions left, by namespace.
	Namespaces map[string]int64 `json:"namespaces"`
	// With `include: [forecasts]`: disruptions left, by `namespace/name` of the
	// PodDisruptionBudget.
	DisruptionBudgets map[string]int64 `json:"disruptionBudgets"`
	// How many more nodes the reply's groups may close.
	ClosedNodes int64 `json:"closedNodes"`
	// For a strategy that may close nodes: about how many groups, members and pods in
	// `makeRoomFor` the ledger has room for, all together. Groups beyond that are refused.
	GroupEntries *int64 `json:"groupEntries"`
}

// Why a strategy is being asked.
type Cause struct {
	// Tick for the timer, a single run or a plan. Trigger for a call to the API. NodeEvent for a
	// change of nodes. RunAgain if the strategy has asked for it. FollowUp if something that
	// held its decisions back has changed.
	Kind string `json:"kind"`
	// The nodes that the trigger named, or that have changed. RunAgain and FollowUp repeat the
	// `nodes` and `data` of the call that they follow.
	Nodes []string `json:"nodes"`
	// The `data` of the trigger's body.
	Data map[string]any `json:"data"`
}

// A condition of a pod or node.
type Condition struct {
	// The condition's type, such as Ready.
	Type string `json:"type"`
	// True, False or Unknown.
	Status string `json:"status"`
	// A machine-readable cause; may be empty.
	Reason string `json:"reason"`
	// When the status last changed.
	LastTransitionTime *time.Time `json:"lastTransitionTime"`
}

// A container and its current state. Its command and environment are never sent.
type Container struct {
	// The container's name.
	Name string `json:"name"`
	// App, Init, Sidecar (an init container that keeps running) or Ephemeral.
	Role string `json:"role"`
	// The image, as the pod's spec names it.
	Image string `json:"image"`
	// Its own requests: CPU in millicores, the rest in whole units.
	Requests map[string]int64 `json:"requests"`
	// Its own limits, in the same units.
	Limits map[string]int64 `json:"limits"`
	// How often it has been restarted.
	RestartCount int64 `json:"restartCount"`
	// Waiting, Running, Terminated, or Unknown when it has no status.
	State string `json:"state"`
	// Why it is waiting or terminated, such as CrashLoopBackOff; otherwise empty.
	Reason string `json:"reason"`
	// The exit code while it is terminated; otherwise null.
	ExitCode *int64 `json:"exitCode"`
	// The image that it runs, with its digest, as its node reports it. Empty until then.
	ImageID string `json:"imageID"`
	// Why its previous run ended, such as OOMKilled. Empty if it has not been restarted.
	LastReason string `json:"lastReason"`
}

// A proposal to evict one candidate.
type Decision struct {
	// The candidate's `uid`.
	PodUID string `json:"podUID"`
	// Why, for people. The host keeps the first 256 characters.
	Reason string `json:"reason,omitzero"`
	// Move: the pod should land elsewhere. Restart: anywhere will do. Remove: it needs no place.
	Intent Intent `json:"intent,omitzero"`
	// For a move or a restart: landing outside these nodes would achieve nothing. Null means any
	// node, and an empty list that none would do.
	TargetNodes Targets `json:"targetNodes,omitzero"`
	// For a move: the percentages of allocatable, by resource, that the landing node's requests
	// must not exceed, counting this pod and the replacements of earlier evictions.
	MaxUtilization map[string]float64 `json:"maxUtilization,omitzero"`
	// For a move: the most pods of this pod's controller that the landing node may then hold.
	MaxReplicas *int64 `json:"maxReplicas,omitzero"`
	// The plan already assumes that this is refused. The host reports why, never evicts the pod
	// and does not replan for it. Needs the `replan` capability.
	ExpectRefusal bool `json:"expectRefusal,omitzero"`
	// For a move: the percentages of allocatable, by resource, that the landing node's load must
	// not exceed once terminating pods have gone, and this pod and the replacements of earlier
	// evictions have arrived. Load is measured usage if the registration asks for
	// KubernetesMetrics, and otherwise requests. With a Prometheus query, each percentage bounds
	// the node's sample, and the node must expect no other replacement. Needs the `maxLoad`
	// capability.
	MaxLoad map[string]float64 `json:"maxLoad,omitzero"`
	// For a move: positions, from 0, in the pod's `topologySpreadConstraints`. Counting earlier
	// moves, this one must even out one of them that is violated, and make none of them worse.
	// Needs the `spread` capability.
	Spread []int64 `json:"spread,omitzero"`
	// The amounts that evicting this pod subtracts from the reply's `goals` and `caps`, by name.
	// The host passes over the decision if one of these caps is used up, or if it names goals
	// and all of them are met. Needs the `goals` capability.
	CountsToward map[string]int64 `json:"countsToward,omitzero"`
	// The name of one of the reply's `groups`. Needs the `groups` capability.
	Group string `json:"group,omitzero"`
	// For a restart: it is meant to recur, as one by age is, so choosing the replacement starts
	// no cooldown. Needs the `periodic` capability.
	Periodic bool `json:"periodic,omitzero"`
}

// Pods that are only of use when enough of them run.
type Gang struct {
	// Its name within the pod's namespace.
	Name string `json:"name"`
	// How many must run. Null if that is not known, which is safest read as all of them.
	MinMembers *int64 `json:"minMembers"`
}

// Decisions that the host admits all together, or not at all.
type Group struct {
	// What its decisions give as their `group`.
	Name string `json:"name"`
	// Together: every limit and budget must have room for all of them now. Gradual: all must be
	// able to go in the end, and limits only delay them, across runs.
	Pace Pace `json:"pace,omitzero"`
	// Why, for people. The host keeps the first 256 characters.
	Reason string `json:"reason,omitzero"`
	// Nodes to close to new pods before the reply's first eviction. Needs the `closeNodes`
	// capability.
	CloseNodes []string `json:"closeNodes,omitzero"`
	// The UIDs of `pendingPods` that alone may enter the closed nodes. The nodes reopen once
	// these pods have a node. Needs `closeNodes`, and the `makeRoomFor` capability.
	MakeRoomFor []string `json:"makeRoomFor,omitzero"`
}

// Asks a workload to take part in a move of one of its pods. Any phase may arrive twice, and
// none is sent in a dry run.
type HandoverRequest struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// Identifies the request. The reply must repeat it. A retry has the same one.
	UID string `json:"uid"`
	// The optional reply features that this call allows. `replan` allows the reply's `replan`
	// and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
	// decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
	// allows the field of its name.
	Capabilities []string `json:"capabilities"`
	// The profile that is running.
	Profile string `json:"profile"`
	// The time of the cycle. Use it instead of a clock, so that plans can be repeated.
	Now time.Time `json:"now"`
	// True when nothing will be evicted, whatever the reply.
	DryRun bool `json:"dryRun"`
	// How long the host will wait for the reply.
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// The `args` of the profile's `pluginConfig` entry, as written.
	Args map[string]any `json:"args"`
	// The registration's `include`. Fail the call if something that you need is not listed.
	Included []string `json:"included"`
	// The registration's `annotations`. Pods and nodes seem to have no others.
	AnnotationKeys []string `json:"annotationKeys"`
	// The kind of message.
	Kind string `json:"kind"`
	// The name of the registration.
	Handover string `json:"handover"`
	// Prepare: the move is admitted, and waits until the workload can do without the pod.
	// Verify: the replacement is Ready, and counts as unavailable until the workload confirms
	// it. Abort: the move will not happen, so the workload should undo what Prepare did.
	Phase Phase `json:"phase"`
	// The pod that moves. Once it is gone, this is the pod as it was when the move began.
	Pod Pod `json:"pod"`
	// Where the replacement is predicted to land, if that is known.
	TargetNode *Node `json:"targetNode"`
	// In the phase Verify, the pod that has replaced `pod`.
	Replacement *Pod `json:"replacement"`
	// The strategy that chose the pod.
	Strategy string `json:"strategy"`
	// The strategy's reason.
	Reason string `json:"reason"`
}

// Whether a phase is over. A reply with an unknown field is rejected as a whole.
type HandoverResponse struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// The kind of message.
	Kind string `json:"kind"`
	// The request's `uid`.
	UID string `json:"uid"`
	// Whether the phase is over. If it is not, the host sends the same phase again.
	Done bool `json:"done"`
	// When the host should ask again. It waits from 1 to 60 seconds, and 5 if this is null.
	RetryAfterSeconds *float64 `json:"retryAfterSeconds,omitzero"`
	// What the workload is waiting for, for people. The host keeps the first 256 characters.
	Reason string `json:"reason,omitzero"`
}

// A port of its node that a pod takes.
type HostPort struct {
	// The port's number.
	Port int64 `json:"port"`
	// TCP, UDP or SCTP.
	Protocol string `json:"protocol"`
	// The node's address that it is bound to. Empty and 0.0.0.0 mean all.
	Address string `json:"address"`
}

// A Kubernetes label selector. An empty one selects everything.
type LabelSelector struct {
	// Labels that must all be present with these values.
	MatchLabels map[string]string `json:"matchLabels"`
	// Tests that must all hold.
	MatchExpressions []Requirement `json:"matchExpressions"`
}

// Asks what became of a MigrationRequest whose reply was lost. It must start nothing.
type MigrationQuery struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// Identifies the request. The reply must repeat it. A retry has the same one.
	UID string `json:"uid"`
	// The optional reply features that this call allows. `replan` allows the reply's `replan`
	// and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
	// decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
	// allows the field of its name.
	Capabilities []string `json:"capabilities"`
	// The profile that is running.
	Profile string `json:"profile"`
	// The time of the cycle. Use it instead of a clock, so that plans can be repeated.
	Now time.Time `json:"now"`
	// True when nothing will be evicted, whatever the reply.
	DryRun bool `json:"dryRun"`
	// How long the host will wait for the reply.
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// The `args` of the profile's `pluginConfig` entry, as written.
	Args map[string]any `json:"args"`
	// The registration's `include`. Fail the call if something that you need is not listed.
	Included []string `json:"included"`
	// The registration's `annotations`. Pods and nodes seem to have no others.
	AnnotationKeys []string `json:"annotationKeys"`
	// The kind of message.
	Kind string `json:"kind"`
	// The name of the registration.
	Migration string `json:"migration"`
	// The UID of the pod that was to be replaced.
	PodUID string `json:"podUID"`
	// Its namespace.
	Namespace string `json:"namespace"`
	// Its name.
	Name string `json:"name"`
}

// Asks for a replacement of a pod to be started. It is never retried, nor sent in a dry run.
type MigrationRequest struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// Identifies the request. The reply must repeat it. A retry has the same one.
	UID string `json:"uid"`
	// The optional reply features that this call allows. `replan` allows the reply's `replan`
	// and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
	// decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
	// allows the field of its name.
	Capabilities []string `json:"capabilities"`
	// The profile that is running.
	Profile string `json:"profile"`
	// The time of the cycle. Use it instead of a clock, so that plans can be repeated.
	Now time.Time `json:"now"`
	// True when nothing will be evicted, whatever the reply.
	DryRun bool `json:"dryRun"`
	// How long the host will wait for the reply.
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// The `args` of the profile's `pluginConfig` entry, as written.
	Args map[string]any `json:"args"`
	// The registration's `include`. Fail the call if something that you need is not listed.
	Included []string `json:"included"`
	// The registration's `annotations`. Pods and nodes seem to have no others.
	AnnotationKeys []string `json:"annotationKeys"`
	// The kind of message.
	Kind string `json:"kind"`
	// The name of the registration.
	Migration string `json:"migration"`
	// The pod to replace. The host evicts it once the replacement is Ready.
	Pod Pod `json:"pod"`
	// Where the replacement should run.
	TargetNode Node `json:"targetNode"`
	// The strategy that chose the pod.
	Strategy string `json:"strategy"`
	// The strategy's reason.
	Reason string `json:"reason"`
}

// The reply to a MigrationRequest or a MigrationQuery.
type MigrationResponse struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// The kind of message.
	Kind string `json:"kind"`
	// The request's `uid`.
	UID string `json:"uid"`
	// The name of the replacement, in the pod's namespace. Null promises that none was started.
	Replacement *string `json:"replacement"`
	// Why none was, for people. The host keeps the first 256 characters.
	Reason string `json:"reason,omitzero"`
}

// A node.
type Node struct {
	// The node's name.
	Name string `json:"name"`
	// Its labels.
	Labels map[string]string `json:"labels"`
	// Those of its annotations that the registration declares.
	Annotations map[string]string `json:"annotations"`
	// When it joined the cluster.
	CreatedAt *time.Time `json:"createdAt"`
	// Whether it is cordoned.
	Unschedulable bool `json:"unschedulable"`
	// Its taints.
	Taints []Taint `json:"taints"`
	// Its conditions.
	Conditions []Condition `json:"conditions"`
	// All that it has: CPU in millicores, the rest in whole units.
	Capacity map[string]int64 `json:"capacity"`
	// What pods may use, in the same units.
	Allocatable map[string]int64 `json:"allocatable"`
	// The summed requests of all its active pods, offered or not. `pods` is their number. `cpu`,
	// `memory` and `pods` are always there.
	Requested map[string]int64 `json:"requested"`
	// Measured `cpu` and `memory`, if the registration asks for KubernetesMetrics and there is a
	// sample.
	Usage map[string]int64 `json:"usage"`
	// Its sample, from 0 to 1, if the registration has a Prometheus query and there is one.
	Load *float64 `json:"load"`
	// In a StrategyRequest: its pods that are shutting down. They are part of `requested` and
	// `usage`.
	Terminating Totals `json:"terminating"`
	// In a StrategyRequest: the replacements of earlier strategies' evictions that are predicted
	// to land here. They are no part of `requested` or `usage`.
	Arriving Totals `json:"arriving"`
	// Whether it is ready. It can be false only with `include: [unreadyNodes]`.
	Ready bool `json:"ready"`
	// Whether the host has closed it to new pods. The taint that does so is not in `taints`.
	Closed bool `json:"closed"`
	// In a StrategyRequest: whether a group of the reply may close it.
	Closable bool `json:"closable"`
	// For a strategy that may close nodes: when it was last closed, it stayed empty for all of
	// `moves.keepEmptyFor`, and nobody removed it.
	Unremoved bool `json:"unremoved"`
	// For a strategy that may close nodes: why emptying it would not let it be removed, as a
	// clause such as "is a control-plane node".
	Irremovable *string `json:"irremovable"`
	// The features that its kubelet declares, from Kubernetes 1.36.
	Features []string `json:"features"`
	// What it costs for an hour, if the policy's `prices` know that. Null does not mean free.
	Price *float64 `json:"price"`
}

// The nodes that a pod needs or prefers.
type NodeAffinity struct {
	// The nodes that the pod may run on.
	RequiredDuringSchedulingIgnoredDuringExecution *NodeSelector `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	// The nodes that the pod prefers.
	PreferredDuringSchedulingIgnoredDuringExecution []PreferredTerm `json:"preferredDuringSchedulingIgnoredDuringExecution"`
}

// A required node affinity.
type NodeSelector struct {
	// A node must match at least one.
	NodeSelectorTerms []NodeSelectorTerm `json:"nodeSelectorTerms"`
}

// Tests that a node must all pass. An empty term matches no node.
type NodeSelectorTerm struct {
	// Tests of the node's labels.
	MatchExpressions []Requirement `json:"matchExpressions"`
	// Tests of the node's name.
	MatchFields []Requirement `json:"matchFields"`
}

// A veto of one eviction.
type Objection struct {
	// The `uid` of the pod that must stay.
	PodUID string `json:"podUID"`
	// Why, for people. The host keeps the first 256 characters.
	Reason string `json:"reason,omitzero"`
}

// What became of a decision of an earlier round.
type Outcome struct {
	// The pod that the decision named.
	PodUID string `json:"podUID"`
	// Whether the pod is to be treated as gone.
	Evicted bool `json:"evicted"`
	// The refusal code, if there was one.
	Code *string `json:"code"`
	// Where the replacement of an evicted pod is predicted to land, if that is known.
	PredictedNode *string `json:"predictedNode"`
	// For the member that kept its group from being admitted: the code of its own refusal.
	Cause *string `json:"cause"`
	// The pod was refused only because another member of its group was, so a later round may
	// decide on it again.
	MayRetry bool `json:"mayRetry"`
	// Why it was refused, for people. It never quotes vetoes or other webhooks.
	Message string `json:"message"`
	// If the pod had no useful place, this maps each of the decision's first 20 `targetNodes` to
	// why the pod would not land there. Only the first 1,000 such refusals of a run have this.
	Targets map[string]string `json:"targets"`
}

// An owner reference.
type Owner struct {
	// The owner's API group and version.
	APIVersion string `json:"apiVersion"`
	// The owner's kind, such as ReplicaSet.
	Kind string `json:"kind"`
	// The owner's name.
	Name string `json:"name"`
	// The owner's UID.
	UID string `json:"uid"`
	// Whether this owner is the one that manages the pod.
	Controller bool `json:"controller"`
}

// What became of a decision of an earlier run.
type PastDecision struct {
	// The pod that the decision named.
	PodUID string `json:"podUID"`
	// Whether the pod was evicted, may have been, or is being moved.
	Evicted bool `json:"evicted"`
	// The code of the refusal or failure, if there was one.
	Code *string `json:"code"`
	// Where the replacement was predicted to land, if that is known.
	PredictedNode *string `json:"predictedNode"`
	// Where it did land, once that is known.
	LandedNode *string `json:"landedNode"`
	// The pod's namespace. This and the next two are empty if it was no candidate.
	Namespace string `json:"namespace"`
	// The pod's name.
	Name string `json:"name"`
	// The node that the pod was on.
	Node string `json:"node"`
	// The `now` of the run that evicted the pod or refused to.
	DecidedAt time.Time `json:"decidedAt"`
	// Why the decision was refused. Once the refusals take 64 KiB, the oldest lose this and
	// `targets`.
	Message string `json:"message"`
	// Why the pod would not land on each of the decision's `targetNodes`, as in an outcome.
	Targets map[string]string `json:"targets"`
}

// A pod.
type Pod struct {
	// The pod's UID, by which a decision names it.
	UID string `json:"uid"`
	// The pod's namespace.
	Namespace string `json:"namespace"`
	// The pod's name.
	Name string `json:"name"`
	// The name of its node. Empty for a pod that waits for one.
	Node string `json:"node"`
	// Its labels.
	Labels map[string]string `json:"labels"`
	// Those of its annotations that the registration declares.
	Annotations map[string]string `json:"annotations"`
	// Its owner references.
	Owners []Owner `json:"owners"`
	// When it was created.
	CreatedAt time.Time `json:"createdAt"`
	// When its node took it on; null if that has not happened.
	StartedAt *time.Time `json:"startedAt"`
	// Pending, Running, Succeeded, Failed or Unknown.
	Phase string `json:"phase"`
	// Its `status.reason`, such as Evicted; often empty.
	Reason string `json:"reason"`
	// Whether its Ready condition is True.
	Ready bool `json:"ready"`
	// Whether it is being deleted. Never true of a candidate.
	Terminating bool `json:"terminating"`
	// Its conditions.
	Conditions []Condition `json:"conditions"`
	// Its priority; null if it has none.
	Priority *int64 `json:"priority"`
	// The name of its PriorityClass; may be empty.
	PriorityClassName string `json:"priorityClassName"`
	// BestEffort, Burstable or Guaranteed.
	QOSClass string `json:"qosClass"`
	// Whether it has the `prefer-no-eviction` annotation, which asks to be chosen last.
	PrefersNoEviction bool `json:"prefersNoEviction"`
	// Effective requests, with init containers, sidecars and overhead: CPU in millicores, the
	// rest in whole units. `cpu` and `memory` are always there.
	Requests map[string]int64 `json:"requests"`
	// Its containers of every role.
	Containers []Container `json:"containers"`
	// The scheduler that places it.
	SchedulerName string `json:"schedulerName"`
	// Labels that its node must have.
	NodeSelector map[string]string `json:"nodeSelector"`
	// Its affinity rules.
	Affinity Affinity `json:"affinity"`
	// The taints that it accepts.
	Tolerations []Toleration `json:"tolerations"`
	// Its spread constraints.
	TopologySpreadConstraints []TopologySpreadConstraint `json:"topologySpreadConstraints"`
	// Measured `cpu` and `memory` of a candidate, if the registration asks for KubernetesMetrics
	// and there is a sample.
	Usage map[string]int64 `json:"usage"`
	// With `include: [forecasts]`: the code with which evicting this candidate is sure to be
	// refused, such as NoNodeFits or PodDisruptionBudget. With the placement check on,
	// NoNodeFits does not hold back a Remove. Among `pendingPods`, a protected one always has
	// NotOffered.
	Refusal *string `json:"refusal"`
	// With `include: [forecasts]`: the key in `budget.disruptionBudgets` that evicting this
	// candidate would spend.
	DisruptionBudget *string `json:"disruptionBudget"`
	// Always, OnFailure or Never.
	RestartPolicy string `json:"restartPolicy"`
	// For a pod that waits: the node on which the scheduler is making room for it, if any.
	NominatedNode *string `json:"nominatedNode"`
	// Its workload. Null if it has no owner.
	Workload *Workload `json:"workload"`
	// What evicting this candidate costs, if one of the profile's rankers has said so.
	Cost *float64 `json:"cost"`
	// Whether a scheduling gate keeps it from being scheduled.
	Gated bool `json:"gated"`
	// Whether its `refusal` comes from a limit that waiting cures, so that it would only delay a
	// Gradual group.
	RefusalPasses bool `json:"refusalPasses"`
	// The ports of its node that it takes.
	HostPorts []HostPort `json:"hostPorts"`
	// Where its volumes can follow it: a node must match every one. One with no terms, as for a
	// claim that cannot be bound, matches no node.
	VolumeNodes []NodeSelector `json:"volumeNodes"`
	// The `features` that its node must declare.
	NodeFeatures []string `json:"nodeFeatures"`
	// What its replacement would request, if it was resized and so differs from its template.
	ReplacementRequests map[string]int64 `json:"replacementRequests"`
	// Why the host cannot judge where it fits, as for a pod with resource claims.
	PlacementUnknown *string `json:"placementUnknown"`
	// With `include: [forecasts]`, for a strategy that may close nodes. Unsteered: the scheduler
	// picks its node, though the request has `steering`. Unlisted: the scheduler picks, and
	// could take a node that the request lacks. Otherwise null.
	Landing *string `json:"landing"`
	// Its gang. Null too if its group lets each pod run alone.
	Gang *Gang `json:"gang"`
	// With `include: [eligibleNodes]`, for a candidate or a pod that waits: an index into the
	// request's `nodeSets`. Once the pod has left, those nodes pass all the scheduler's filters
	// but free resources. Draw no conclusion about its own node. Null if the host cannot tell.
	EligibleNodes *int64 `json:"eligibleNodes"`
}

// Rules about being near other pods, or away from them.
type PodAffinity struct {
	// Rules that must all hold.
	RequiredDuringSchedulingIgnoredDuringExecution []PodAffinityTerm `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	// Preferences.
	PreferredDuringSchedulingIgnoredDuringExecution []WeightedPodAffinityTerm `json:"preferredDuringSchedulingIgnoredDuringExecution"`
}

// A set of pods, and what counts as being near them.
type PodAffinityTerm struct {
	// Selects the pods. Null selects none.
	LabelSelector *LabelSelector `json:"labelSelector"`
	// Namespaces to look in. With none and no `namespaceSelector`, the pod's own.
	Namespaces []string `json:"namespaces"`
	// Selects more namespaces to look in.
	NamespaceSelector *LabelSelector `json:"namespaceSelector"`
	// Nodes with the same value of this label are near each other.
	TopologyKey string `json:"topologyKey"`
}

// A weighted preference for some nodes.
type PreferredTerm struct {
	// What a matching node scores, from 1 to 100.
	Weight int64 `json:"weight"`
	// The nodes that are preferred.
	Preference NodeSelectorTerm `json:"preference"`
}

// An eviction that is about to be tried.
type ProposedEviction struct {
	// The pod.
	Pod Pod `json:"pod"`
	// The strategy that chose it.
	Strategy string `json:"strategy"`
	// The strategy's reason.
	Reason string `json:"reason"`
	// The decision's intent.
	Intent string `json:"intent"`
}

// Asks what evicting each candidate would cost. The host always sends every field.
type RankRequest struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// Identifies the request. The reply must repeat it. A retry has the same one.
	UID string `json:"uid"`
	// The optional reply features that this call allows. `replan` allows the reply's `replan`
	// and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
	// decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
	// allows the field of its name.
	Capabilities []string `json:"capabilities"`
	// The profile that is running.
	Profile string `json:"profile"`
	// The time of the cycle. Use it instead of a clock, so that plans can be repeated.
	Now time.Time `json:"now"`
	// True when nothing will be evicted, whatever the reply.
	DryRun bool `json:"dryRun"`
	// How long the host will wait for the reply.
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// The `args` of the profile's `pluginConfig` entry, as written.
	Args map[string]any `json:"args"`
	// The registration's `include`. Fail the call if something that you need is not listed.
	Included []string `json:"included"`
	// The registration's `annotations`. Pods and nodes seem to have no others.
	AnnotationKeys []string `json:"annotationKeys"`
	// The kind of message.
	Kind string `json:"kind"`
	// The name under which the ranker is enabled.
	Ranker string `json:"ranker"`
	// The profile's candidates; with `include: [pendingPods]` also those that wait for a node.
	Candidates []Pod `json:"candidates"`
	// The profile's nodes. In a batch, those of the batch's candidates.
	Nodes []Node `json:"nodes"`
}

// The costs. A reply with an unknown field is rejected as a whole.
type RankResponse struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// The kind of message.
	Kind string `json:"kind"`
	// The request's `uid`.
	UID string `json:"uid"`
	// By the pod's `uid`, in any unit. Cheaper pods go first, and one that is left out costs 0.
	Costs map[string]float64 `json:"costs"`
}

// One test of a label or field.
type Requirement struct {
	// The label key, or `metadata.name` in `matchFields`.
	Key string `json:"key"`
	// In, NotIn, Exists or DoesNotExist. Node selectors also have Gt and Lt.
	Operator string `json:"operator"`
	// The operands: some for In and NotIn, one for Gt and Lt, otherwise none.
	Values []string `json:"values"`
}

// Asks a strategy which pods should go. The host always sends every field.
type StrategyRequest struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// Identifies the request. The reply must repeat it. A retry has the same one.
	UID string `json:"uid"`
	// The optional reply features that this call allows. `replan` allows the reply's `replan`
	// and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
	// decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
	// allows the field of its name.
	Capabilities []string `json:"capabilities"`
	// The profile that is running.
	Profile string `json:"profile"`
	// The time of the cycle. Use it instead of a clock, so that plans can be repeated.
	Now time.Time `json:"now"`
	// True when nothing will be evicted, whatever the reply.
	DryRun bool `json:"dryRun"`
	// How long the host will wait for the reply.
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// The `args` of the profile's `pluginConfig` entry, as written.
	Args map[string]any `json:"args"`
	// The registration's `include`. Fail the call if something that you need is not listed.
	Included []string `json:"included"`
	// The registration's `annotations`. Pods and nodes seem to have no others.
	AnnotationKeys []string `json:"annotationKeys"`
	// The kind of message.
	Kind string `json:"kind"`
	// The name under which the strategy is enabled.
	Strategy string `json:"strategy"`
	// Whether the host checks where each pod would land. If not, a plain eviction ignores its
	// decision's `targetNodes`, `maxUtilization`, `maxReplicas`, `maxLoad` and `spread`.
	PlacementCheck bool `json:"placementCheck"`
	// What is left of the eviction limits.
	Budget Budget `json:"budget"`
	// The profile's ready nodes, by name; with `include: [unreadyNodes]` the others too. In a
	// batch, those of the batch's candidates.
	Nodes []Node `json:"nodes"`
	// The pods that may be chosen, in any phase, by namespace and name. They have passed the
	// protections.
	Candidates []Pod `json:"candidates"`
	// With `include: [otherPods]`: the other active pods on `nodes`. They cannot be chosen.
	OtherPods []Pod `json:"otherPods"`
	// With `include: [otherPods]`: the labels of each namespace.
	NamespaceLabels map[string]map[string]string `json:"namespaceLabels"`
	// 1 at first, and one more each time that the strategy is asked to replan.
	Round int64 `json:"round"`
	// What became of the decisions of earlier rounds. Pods and nodes are as in round 1.
	Outcomes []Outcome `json:"outcomes"`
	// With `include: [pendingPods]`: the pods that wait for a node. A decision may name one,
	// unless it is protected.
	PendingPods []Pod `json:"pendingPods"`
	// What this strategy of this profile last gave as `state`; at first empty. It is the same in
	// all rounds.
	State map[string]any `json:"state"`
	// With `include: [history]`: this strategy's latest 100 moves and 100 refusals in this
	// profile, the oldest first and one for each pod. It is the same in all rounds.
	History []PastDecision `json:"history"`
	// Whether the host lands each replacement on one of its decision's `targetNodes`. If not,
	// the scheduler picks among all open nodes, and a pick outside `targetNodes` refuses the
	// move.
	Steering bool `json:"steering"`
	// LeastAllocated or MostAllocated, by each `schedulerName` that means kube-scheduler.
	SchedulerScoring map[string]string `json:"schedulerScoring"`
	// The lowest and the highest minor version of Kubernetes that the scheduler may have.
	SchedulerVersions []int64 `json:"schedulerVersions"`
	// Why the strategy is being asked.
	Cause Cause `json:"cause"`
	// For each name under the registration's `objects`: all such objects, by namespace and name,
	// with their name, namespace, UID, labels and the granted fields. A list is empty only if
	// there are none. Fail the call if a name that you need is missing.
	Objects map[string][]map[string]any `json:"objects"`
	// With `include: [eligibleNodes]`: the sets that this request's pods point to, each with its
	// nodes' names in order. In a batch they also name the nodes of other batches.
	NodeSets [][]string `json:"nodeSets"`
}

// A strategy's decisions. A reply with an unknown field is rejected as a whole.
type StrategyResponse struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// The kind of message.
	Kind string `json:"kind"`
	// The request's `uid`.
	UID string `json:"uid"`
	// The decisions, most wanted first. Null counts as an empty list.
	Evictions []Decision `json:"evictions"`
	// Call again, with the outcomes, if a decision is refused. Needs the `replan` capability.
	Replan bool `json:"replan,omitzero"`
	// Notes for the report. The host keeps the first 20.
	Warnings []string `json:"warnings,omitzero"`
	// Amounts that the evictions should reach, under names of the strategy's choice. Needs the
	// `goals` capability.
	Goals map[string]int64 `json:"goals,omitzero"`
	// Amounts that the evictions may use up. The last one may overshoot. Needs the `goals`
	// capability.
	Caps map[string]int64 `json:"caps,omitzero"`
	// The groups that decisions name. Needs the `groups` capability.
	Groups []Group `json:"groups,omitzero"`
	// Up to 16 KiB of JSON to be sent back in the next run. Null keeps what there was. Needs the
	// `state` capability.
	State map[string]any `json:"state,omitzero"`
	// One sentence on what the strategy saw, for the report and `explain`. The host keeps the
	// first 512 characters. Needs the `summary` capability.
	Summary string `json:"summary,omitzero"`
	// Asks to be called again after so long, with the cause RunAgain. The host waits from 1 to
	// 3,600 seconds. Needs the `runAgainAfterSeconds` capability.
	RunAgainAfterSeconds *float64 `json:"runAgainAfterSeconds,omitzero"`
}

// A mark that keeps pods off a node unless they tolerate it.
type Taint struct {
	// The taint's key.
	Key string `json:"key"`
	// The taint's value; may be empty.
	Value string `json:"value"`
	// NoSchedule, PreferNoSchedule or NoExecute.
	Effect string `json:"effect"`
}

// Taints that a pod accepts.
type Toleration struct {
	// The key that it covers. Empty covers all.
	Key string `json:"key"`
	// Equal (also when empty), Exists, Gt or Lt.
	Operator string `json:"operator"`
	// What the taint's value is compared with.
	Value string `json:"value"`
	// The effect that it covers. Empty covers all.
	Effect string `json:"effect"`
	// How long the pod may stay under a NoExecute taint. Null means for ever.
	TolerationSeconds *int64 `json:"tolerationSeconds"`
}

// How evenly some pods must be spread.
type TopologySpreadConstraint struct {
	// The greatest allowed difference between the counts of two domains.
	MaxSkew int64 `json:"maxSkew"`
	// The node label whose values are the domains.
	TopologyKey string `json:"topologyKey"`
	// DoNotSchedule or ScheduleAnyway.
	WhenUnsatisfiable string `json:"whenUnsatisfiable"`
	// Selects the pods to count. Null selects none.
	LabelSelector *LabelSelector `json:"labelSelector"`
	// Labels whose values on this pod narrow the selector.
	MatchLabelKeys []string `json:"matchLabelKeys"`
	// The number of domains that the scheduler assumes at least.
	MinDomains *int64 `json:"minDomains"`
	// Honor counts only the nodes that the pod's node selector and affinity allow; or Ignore.
	NodeAffinityPolicy string `json:"nodeAffinityPolicy"`
	// Honor counts only the nodes whose taints the pod tolerates; or Ignore.
	NodeTaintsPolicy string `json:"nodeTaintsPolicy"`
}

// What some pods add up to. `pods` is their number. With no pods, the maps are empty.
type Totals struct {
	// Their summed requests.
	Requests map[string]int64 `json:"requests"`
	// Their measured usage, if the registration asks for KubernetesMetrics.
	Usage map[string]int64 `json:"usage"`
}

// Asks whether some evictions must not happen. The host always sends every field.
type VetoRequest struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// Identifies the request. The reply must repeat it. A retry has the same one.
	UID string `json:"uid"`
	// The optional reply features that this call allows. `replan` allows the reply's `replan`
	// and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
	// decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
	// allows the field of its name.
	Capabilities []string `json:"capabilities"`
	// The profile that is running.
	Profile string `json:"profile"`
	// The time of the cycle. Use it instead of a clock, so that plans can be repeated.
	Now time.Time `json:"now"`
	// True when nothing will be evicted, whatever the reply.
	DryRun bool `json:"dryRun"`
	// How long the host will wait for the reply.
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// The `args` of the profile's `pluginConfig` entry, as written.
	Args map[string]any `json:"args"`
	// The registration's `include`. Fail the call if something that you need is not listed.
	Included []string `json:"included"`
	// The registration's `annotations`. Pods and nodes seem to have no others.
	AnnotationKeys []string `json:"annotationKeys"`
	// The kind of message.
	Kind string `json:"kind"`
	// The name under which the veto is enabled.
	Veto string `json:"veto"`
	// The evictions to review.
	Evictions []ProposedEviction `json:"evictions"`
	// The nodes that their pods are on.
	Nodes []Node `json:"nodes"`
}

// The evictions that must not happen. A reply with an unknown field is rejected as a whole.
type VetoResponse struct {
	// The version of the wire.
	APIVersion string `json:"apiVersion"`
	// The kind of message.
	Kind string `json:"kind"`
	// The request's `uid`.
	UID string `json:"uid"`
	// The objections. An empty list, or null, lets every eviction through.
	Vetoes []Objection `json:"vetoes"`
}

// A weighted preference about other pods.
type WeightedPodAffinityTerm struct {
	// The strength of the preference, from 1 to 100.
	Weight int64 `json:"weight"`
	// The pods that it concerns.
	PodAffinityTerm PodAffinityTerm `json:"podAffinityTerm"`
}

// What a pod is a replica of. A Deployment is one workload across its ReplicaSets.
type Workload struct {
	// Its kind, such as Deployment.
	Kind string `json:"kind"`
	// Its name.
	Name string `json:"name"`
	// How many pods it should have. Where the host cannot read that, how many it has.
	Replicas int64 `json:"replicas"`
	// How many are unready, terminating or missing, or were evicted earlier in this cycle.
	Unavailable int64 `json:"unavailable"`
}

type Intent string

const IntentMove Intent = "Move"
const IntentRemove Intent = "Remove"
const IntentRestart Intent = "Restart"

type Pace string

const PaceGradual Pace = "Gradual"
const PaceTogether Pace = "Together"

type Phase string

const PhaseAbort Phase = "Abort"
const PhasePrepare Phase = "Prepare"
const PhaseVerify Phase = "Verify"
