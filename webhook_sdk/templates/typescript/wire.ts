// Code generated from descheduler-host's schemas/openapi.json. DO NOT EDIT.

/** A pod's `spec.affinity`. A part that the pod lacks is present and empty. */
export interface Affinity {
  /** Rules about nodes. */
  nodeAffinity: NodeAffinity;
  /** Pods to be near. */
  podAffinity: PodAffinity;
  /** Pods to stay away from. */
  podAntiAffinity: PodAffinity;
}

/** How many more evictions the host will admit. What is not listed has no limit. */
export interface Budget {
  /** Evictions left for this strategy in this cycle; null if there is no limit. */
  total: number | null;
  /** Evictions left, by node name. */
  nodes: Record<string, number>;
  /** Evictions left, by namespace. */
  namespaces: Record<string, number>;
  /**
   * With `include: [forecasts]`: disruptions left, by `namespace/name` of the
   * PodDisruptionBudget.
   */
  disruptionBudgets: Record<string, number>;
  /** How many more nodes the reply's groups may close. */
  closedNodes: number;
  /**
   * For a strategy that may close nodes: about how many groups, members and pods in
   * `makeRoomFor` the ledger has room for, all together. Groups beyond that are refused.
   */
  groupEntries: number | null;
}

/** Why a strategy is being asked. */
export interface Cause {
  /**
   * Tick for the timer, a single run or a plan. Trigger for a call to the API. NodeEvent for a
   * change of nodes. RunAgain if the strategy has asked for it. FollowUp if something that
   * held its decisions back has changed.
   */
  kind: string;
  /**
   * The nodes that the trigger named, or that have changed. RunAgain and FollowUp repeat the
   * `nodes` and `data` of the call that they follow.
   */
  nodes: string[];
  /** The `data` of the trigger's body. */
  data: Record<string, unknown>;
}

/** A condition of a pod or node. */
export interface Condition {
  /** The condition's type, such as Ready. */
  type: string;
  /** True, False or Unknown. */
  status: string;
  /** A machine-readable cause; may be empty. */
  reason: string;
  /** When the status last changed. */
  lastTransitionTime: string | null;
}

/** A container and its current state. Its command and environment are never sent. */
export interface Container {
  /** The container's name. */
  name: string;
  /** App, Init, Sidecar (an init container that keeps running) or Ephemeral. */
  role: string;
  /** The image, as the pod's spec names it. */
  image: string;
  /** Its own requests: CPU in millicores, the rest in whole units. */
  requests: Record<string, number>;
  /** Its own limits, in the same units. */
  limits: Record<string, number>;
  /** How often it has been restarted. */
  restartCount: number;
  /** Waiting, Running, Terminated, or Unknown when it has no status. */
  state: string;
  /** Why it is waiting or terminated, such as CrashLoopBackOff; otherwise empty. */
  reason: string;
  /** The exit code while it is terminated; otherwise null. */
  exitCode: number | null;
  /** The image that it runs, with its digest, as its node reports it. Empty until then. */
  imageID: string;
  /** Why its previous run ended, such as OOMKilled. Empty if it has not been restarted. */
  lastReason: string;
}

/** A proposal to evict one candidate. */
export interface Decision {
  /** The candidate's `uid`. */
  podUID: string;
  /** Why, for people. The host keeps the first 256 characters. */
  reason?: string;
  /** Move: the pod should land elsewhere. Restart: anywhere will do. Remove: it needs no place. */
  intent?: "Move" | "Remove" | "Restart";
  /**
   * For a move or a restart: landing outside these nodes would achieve nothing. Null means any
   * node, and an empty list that none would do.
   */
  targetNodes?: string[] | null;
  /**
   * For a move: the percentages of allocatable, by resource, that the landing node's requests
   * must not exceed, counting this pod and the replacements of earlier evictions.
   */
  maxUtilization?: Record<string, number> | null;
  /** For a move: the most pods of this pod's controller that the landing node may then hold. */
  maxReplicas?: number | null;
  /**
   * The plan already assumes that this is refused. The host reports why, never evicts the pod
   * and does not replan for it. Needs the `replan` capability.
   */
  expectRefusal?: boolean;
  /**
   * For a move: the percentages of allocatable, by resource, that the landing node's load must
   * not exceed once terminating pods have gone, and this pod and the replacements of earlier
   * evictions have arrived. Load is measured usage if the registration asks for
   * KubernetesMetrics, and otherwise requests. With a Prometheus query, each percentage bounds
   * the node's sample, and the node must expect no other replacement. Needs the `maxLoad`
   * capability.
   */
  maxLoad?: Record<string, number> | null;
  /**
   * For a move: positions, from 0, in the pod's `topologySpreadConstraints`. Counting earlier
   * moves, this one must even out one of them that is violated, and make none of them worse.
   * Needs the `spread` capability.
   */
  spread?: number[] | null;
  /**
   * The amounts that evicting this pod subtracts from the reply's `goals` and `caps`, by name.
   * The host passes over the decision if one of these caps is used up, or if it names goals
   * and all of them are met. Needs the `goals` capability.
   */
  countsToward?: Record<string, number> | null;
  /** The name of one of the reply's `groups`. Needs the `groups` capability. */
  group?: string | null;
  /**
   * For a restart: it is meant to recur, as one by age is, so choosing the replacement starts
   * no cooldown. Needs the `periodic` capability.
   */
  periodic?: boolean;
}

/** Pods that are only of use when enough of them run. */
export interface Gang {
  /** Its name within the pod's namespace. */
  name: string;
  /** How many must run. Null if that is not known, which is safest read as all of them. */
  minMembers: number | null;
}

/** Decisions that the host admits all together, or not at all. */
export interface Group {
  /** What its decisions give as their `group`. */
  name: string;
  /**
   * Together: every limit and budget must have room for all of them now. Gradual: all must be
   * able to go in the end, and limits only delay them, across runs.
   */
  pace?: "Gradual" | "Together";
  /** Why, for people. The host keeps the first 256 characters. */
  reason?: string;
  /**
   * Nodes to close to new pods before the reply's first eviction. Needs the `closeNodes`
   * capability.
   */
  closeNodes?: string[] | null;
  /**
   * The UIDs of `pendingPods` that alone may enter the closed nodes. The nodes reopen once
   * these pods have a node. Needs `closeNodes`, and the `makeRoomFor` capability.
   */
  makeRoomFor?: string[] | null;
}

/**
 * Asks a workload to take part in a move of one of its pods. Any phase may arrive twice, and
 * none is sent in a dry run.
 */
export interface HandoverRequest {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** Identifies the request. The reply must repeat it. A retry has the same one. */
  uid: string;
  /**
   * The optional reply features that this call allows. `replan` allows the reply's `replan`
   * and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
   * decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
   * allows the field of its name.
   */
  capabilities: string[];
  /** The profile that is running. */
  profile: string;
  /** The time of the cycle. Use it instead of a clock, so that plans can be repeated. */
  now: string;
  /** True when nothing will be evicted, whatever the reply. */
  dryRun: boolean;
  /** How long the host will wait for the reply. */
  timeoutSeconds: number;
  /** The `args` of the profile's `pluginConfig` entry, as written. */
  args: Record<string, unknown>;
  /** The registration's `include`. Fail the call if something that you need is not listed. */
  included: string[] | null;
  /** The registration's `annotations`. Pods and nodes seem to have no others. */
  annotationKeys: string[] | null;
  /** The kind of message. */
  kind: "HandoverRequest";
  /** The name of the registration. */
  handover: string;
  /**
   * Prepare: the move is admitted, and waits until the workload can do without the pod.
   * Verify: the replacement is Ready, and counts as unavailable until the workload confirms
   * it. Abort: the move will not happen, so the workload should undo what Prepare did.
   */
  phase: "Abort" | "Prepare" | "Verify";
  /** The pod that moves. Once it is gone, this is the pod as it was when the move began. */
  pod: Pod;
  /** Where the replacement is predicted to land, if that is known. */
  targetNode: Node | null;
  /** In the phase Verify, the pod that has replaced `pod`. */
  replacement: Pod | null;
  /** The strategy that chose the pod. */
  strategy: string;
  /** The strategy's reason. */
  reason: string;
}

/** Whether a phase is over. A reply with an unknown field is rejected as a whole. */
export interface HandoverResponse {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** The kind of message. */
  kind: "HandoverResponse";
  /** The request's `uid`. */
  uid: string;
  /** Whether the phase is over. If it is not, the host sends the same phase again. */
  done: boolean;
  /** When the host should ask again. It waits from 1 to 60 seconds, and 5 if this is null. */
  retryAfterSeconds?: number | null;
  /** What the workload is waiting for, for people. The host keeps the first 256 characters. */
  reason?: string;
}

/** A port of its node that a pod takes. */
export interface HostPort {
  /** The port's number. */
  port: number;
  /** TCP, UDP or SCTP. */
  protocol: string;
  /** The node's address that it is bound to. Empty and 0.0.0.0 mean all. */
  address: string;
}

/** A Kubernetes label selector. An empty one selects everything. */
export interface LabelSelector {
  /** Labels that must all be present with these values. */
  matchLabels: Record<string, string>;
  /** Tests that must all hold. */
  matchExpressions: Requirement[];
}

/** Asks what became of a MigrationRequest whose reply was lost. It must start nothing. */
export interface MigrationQuery {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** Identifies the request. The reply must repeat it. A retry has the same one. */
  uid: string;
  /**
   * The optional reply features that this call allows. `replan` allows the reply's `replan`
   * and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
   * decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
   * allows the field of its name.
   */
  capabilities: string[];
  /** The profile that is running. */
  profile: string;
  /** The time of the cycle. Use it instead of a clock, so that plans can be repeated. */
  now: string;
  /** True when nothing will be evicted, whatever the reply. */
  dryRun: boolean;
  /** How long the host will wait for the reply. */
  timeoutSeconds: number;
  /** The `args` of the profile's `pluginConfig` entry, as written. */
  args: Record<string, unknown>;
  /** The registration's `include`. Fail the call if something that you need is not listed. */
  included: string[] | null;
  /** The registration's `annotations`. Pods and nodes seem to have no others. */
  annotationKeys: string[] | null;
  /** The kind of message. */
  kind: "MigrationQuery";
  /** The name of the registration. */
  migration: string;
  /** The UID of the pod that was to be replaced. */
  podUID: string;
  /** Its namespace. */
  namespace: string;
  /** Its name. */
  name: string;
}

/** Asks for a replacement of a pod to be started. It is never retried, nor sent in a dry run. */
export interface MigrationRequest {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** Identifies the request. The reply must repeat it. A retry has the same one. */
  uid: string;
  /**
   * The optional reply features that this call allows. `replan` allows the reply's `replan`
   * and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
   * decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
   * allows the field of its name.
   */
  capabilities: string[];
  /** The profile that is running. */
  profile: string;
  /** The time of the cycle. Use it instead of a clock, so that plans can be repeated. */
  now: string;
  /** True when nothing will be evicted, whatever the reply. */
  dryRun: boolean;
  /** How long the host will wait for the reply. */
  timeoutSeconds: number;
  /** The `args` of the profile's `pluginConfig` entry, as written. */
  args: Record<string, unknown>;
  /** The registration's `include`. Fail the call if something that you need is not listed. */
  included: string[] | null;
  /** The registration's `annotations`. Pods and nodes seem to have no others. */
  annotationKeys: string[] | null;
  /** The kind of message. */
  kind: "MigrationRequest";
  /** The name of the registration. */
  migration: string;
  /** The pod to replace. The host evicts it once the replacement is Ready. */
  pod: Pod;
  /** Where the replacement should run. */
  targetNode: Node;
  /** The strategy that chose the pod. */
  strategy: string;
  /** The strategy's reason. */
  reason: string;
}

/** The reply to a MigrationRequest or a MigrationQuery. */
export interface MigrationResponse {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** The kind of message. */
  kind: "MigrationResponse";
  /** The request's `uid`. */
  uid: string;
  /** The name of the replacement, in the pod's namespace. Null promises that none was started. */
  replacement: string | null;
  /** Why none was, for people. The host keeps the first 256 characters. */
  reason?: string;
}

/** A node. */
export interface Node {
  /** The node's name. */
  name: string;
  /** Its labels. */
  labels: Record<string, string>;
  /** Those of its annotations that the registration declares. */
  annotations: Record<string, string>;
  /** When it joined the cluster. */
  createdAt: string | null;
  /** Whether it is cordoned. */
  unschedulable: boolean;
  /** Its taints. */
  taints: Taint[];
  /** Its conditions. */
  conditions: Condition[];
  /** All that it has: CPU in millicores, the rest in whole units. */
  capacity: Record<string, number>;
  /** What pods may use, in the same units. */
  allocatable: Record<string, number>;
  /**
   * The summed requests of all its active pods, offered or not. `pods` is their number. `cpu`,
   * `memory` and `pods` are always there.
   */
  requested: Record<string, number>;
  /**
   * Measured `cpu` and `memory`, if the registration asks for KubernetesMetrics and there is a
   * sample.
   */
  usage: Record<string, number> | null;
  /** Its sample, from 0 to 1, if the registration has a Prometheus query and there is one. */
  load: number | null;
  /**
   * In a StrategyRequest: its pods that are shutting down. They are part of `requested` and
   * `usage`.
   */
  terminating: Totals;
  /**
   * In a StrategyRequest: the replacements of earlier strategies' evictions that are predicted
   * to land here. They are no part of `requested` or `usage`.
   */
  arriving: Totals;
  /** Whether it is ready. It can be false only with `include: [unreadyNodes]`. */
  ready: boolean;
  /** Whether the host has closed it to new pods. The taint that does so is not in `taints`. */
  closed: boolean;
  /** In a StrategyRequest: whether a group of the reply may close it. */
  closable: boolean;
  /**
   * For a strategy that may close nodes: when it was last closed, it stayed empty for all of
   * `moves.keepEmptyFor`, and nobody removed it.
   */
  unremoved: boolean;
  /**
   * For a strategy that may close nodes: why emptying it would not let it be removed, as a
   * clause such as "is a control-plane node".
   */
  irremovable: string | null;
  /** The features that its kubelet declares, from Kubernetes 1.36. */
  features: string[];
  /** What it costs for an hour, if the policy's `prices` know that. Null does not mean free. */
  price: number | null;
}

/** The nodes that a pod needs or prefers. */
export interface NodeAffinity {
  /** The nodes that the pod may run on. */
  requiredDuringSchedulingIgnoredDuringExecution: NodeSelector | null;
  /** The nodes that the pod prefers. */
  preferredDuringSchedulingIgnoredDuringExecution: PreferredTerm[];
}

/** A required node affinity. */
export interface NodeSelector {
  /** A node must match at least one. */
  nodeSelectorTerms: NodeSelectorTerm[];
}

/** Tests that a node must all pass. An empty term matches no node. */
export interface NodeSelectorTerm {
  /** Tests of the node's labels. */
  matchExpressions: Requirement[];
  /** Tests of the node's name. */
  matchFields: Requirement[];
}

/** A veto of one eviction. */
export interface Objection {
  /** The `uid` of the pod that must stay. */
  podUID: string;
  /** Why, for people. The host keeps the first 256 characters. */
  reason?: string;
}

/** What became of a decision of an earlier round. */
export interface Outcome {
  /** The pod that the decision named. */
  podUID: string;
  /** Whether the pod is to be treated as gone. */
  evicted: boolean;
  /** The refusal code, if there was one. */
  code: string | null;
  /** Where the replacement of an evicted pod is predicted to land, if that is known. */
  predictedNode: string | null;
  /** For the member that kept its group from being admitted: the code of its own refusal. */
  cause: string | null;
  /**
   * The pod was refused only because another member of its group was, so a later round may
   * decide on it again.
   */
  mayRetry: boolean;
  /** Why it was refused, for people. It never quotes vetoes or other webhooks. */
  message: string;
  /**
   * If the pod had no useful place, this maps each of the decision's first 20 `targetNodes` to
   * why the pod would not land there. Only the first 1,000 such refusals of a run have this.
   */
  targets: Record<string, string>;
}

/** An owner reference. */
export interface Owner {
  /** The owner's API group and version. */
  apiVersion: string;
  /** The owner's kind, such as ReplicaSet. */
  kind: string;
  /** The owner's name. */
  name: string;
  /** The owner's UID. */
  uid: string;
  /** Whether this owner is the one that manages the pod. */
  controller: boolean;
}

/** What became of a decision of an earlier run. */
export interface PastDecision {
  /** The pod that the decision named. */
  podUID: string;
  /** Whether the pod was evicted, may have been, or is being moved. */
  evicted: boolean;
  /** The code of the refusal or failure, if there was one. */
  code: string | null;
  /** Where the replacement was predicted to land, if that is known. */
  predictedNode: string | null;
  /** Where it did land, once that is known. */
  landedNode: string | null;
  /** The pod's namespace. This and the next two are empty if it was no candidate. */
  namespace: string;
  /** The pod's name. */
  name: string;
  /** The node that the pod was on. */
  node: string;
  /** The `now` of the run that evicted the pod or refused to. */
  decidedAt: string;
  /**
   * Why the decision was refused. Once the refusals take 64 KiB, the oldest lose this and
   * `targets`.
   */
  message: string;
  /** Why the pod would not land on each of the decision's `targetNodes`, as in an outcome. */
  targets: Record<string, string>;
}

/** A pod. */
export interface Pod {
  /** The pod's UID, by which a decision names it. */
  uid: string;
  /** The pod's namespace. */
  namespace: string;
  /** The pod's name. */
  name: string;
  /** The name of its node. Empty for a pod that waits for one. */
  node: string;
  /** Its labels. */
  labels: Record<string, string>;
  /** Those of its annotations that the registration declares. */
  annotations: Record<string, string>;
  /** Its owner references. */
  owners: Owner[];
  /** When it was created. */
  createdAt: string;
  /** When its node took it on; null if that has not happened. */
  startedAt: string | null;
  /** Pending, Running, Succeeded, Failed or Unknown. */
  phase: string;
  /** Its `status.reason`, such as Evicted; often empty. */
  reason: string;
  /** Whether its Ready condition is True. */
  ready: boolean;
  /** Whether it is being deleted. Never true of a candidate. */
  terminating: boolean;
  /** Its conditions. */
  conditions: Condition[];
  /** Its priority; null if it has none. */
  priority: number | null;
  /** The name of its PriorityClass; may be empty. */
  priorityClassName: string;
  /** BestEffort, Burstable or Guaranteed. */
  qosClass: string;
  /** Whether it has the `prefer-no-eviction` annotation, which asks to be chosen last. */
  prefersNoEviction: boolean;
  /**
   * Effective requests, with init containers, sidecars and overhead: CPU in millicores, the
   * rest in whole units. `cpu` and `memory` are always there.
   */
  requests: Record<string, number>;
  /** Its containers of every role. */
  containers: Container[];
  /** The scheduler that places it. */
  schedulerName: string;
  /** Labels that its node must have. */
  nodeSelector: Record<string, string>;
  /** Its affinity rules. */
  affinity: Affinity;
  /** The taints that it accepts. */
  tolerations: Toleration[];
  /** Its spread constraints. */
  topologySpreadConstraints: TopologySpreadConstraint[];
  /**
   * Measured `cpu` and `memory` of a candidate, if the registration asks for KubernetesMetrics
   * and there is a sample.
   */
  usage: Record<string, number> | null;
  /**
   * With `include: [forecasts]`: the code with which evicting this candidate is sure to be
   * refused, such as NoNodeFits or PodDisruptionBudget. With the placement check on,
   * NoNodeFits does not hold back a Remove. Among `pendingPods`, a protected one always has
   * NotOffered.
   */
  refusal: string | null;
  /**
   * With `include: [forecasts]`: the key in `budget.disruptionBudgets` that evicting this
   * candidate would spend.
   */
  disruptionBudget: string | null;
  /** Always, OnFailure or Never. */
  restartPolicy: string;
  /** For a pod that waits: the node on which the scheduler is making room for it, if any. */
  nominatedNode: string | null;
  /** Its workload. Null if it has no owner. */
  workload: Workload | null;
  /** What evicting this candidate costs, if one of the profile's rankers has said so. */
  cost: number | null;
  /** Whether a scheduling gate keeps it from being scheduled. */
  gated: boolean;
  /**
   * Whether its `refusal` comes from a limit that waiting cures, so that it would only delay a
   * Gradual group.
   */
  refusalPasses: boolean;
  /** The ports of its node that it takes. */
  hostPorts: HostPort[];
  /**
   * Where its volumes can follow it: a node must match every one. One with no terms, as for a
   * claim that cannot be bound, matches no node.
   */
  volumeNodes: NodeSelector[];
  /** The `features` that its node must declare. */
  nodeFeatures: string[];
  /** What its replacement would request, if it was resized and so differs from its template. */
  replacementRequests: Record<string, number> | null;
  /** Why the host cannot judge where it fits, as for a pod with resource claims. */
  placementUnknown: string | null;
  /**
   * With `include: [forecasts]`, for a strategy that may close nodes. Unsteered: the scheduler
   * picks its node, though the request has `steering`. Unlisted: the scheduler picks, and
   * could take a node that the request lacks. Otherwise null.
   */
  landing: string | null;
  /** Its gang. Null too if its group lets each pod run alone. */
  gang: Gang | null;
  /**
   * With `include: [eligibleNodes]`, for a candidate or a pod that waits: an index into the
   * request's `nodeSets`. Once the pod has left, those nodes pass all the scheduler's filters
   * but free resources. Draw no conclusion about its own node. Null if the host cannot tell.
   */
  eligibleNodes: number | null;
}

/** Rules about being near other pods, or away from them. */
export interface PodAffinity {
  /** Rules that must all hold. */
  requiredDuringSchedulingIgnoredDuringExecution: PodAffinityTerm[];
  /** Preferences. */
  preferredDuringSchedulingIgnoredDuringExecution: WeightedPodAffinityTerm[];
}

/** A set of pods, and what counts as being near them. */
export interface PodAffinityTerm {
  /** Selects the pods. Null selects none. */
  labelSelector: LabelSelector | null;
  /** Namespaces to look in. With none and no `namespaceSelector`, the pod's own. */
  namespaces: string[];
  /** Selects more namespaces to look in. */
  namespaceSelector: LabelSelector | null;
  /** Nodes with the same value of this label are near each other. */
  topologyKey: string;
}

/** A weighted preference for some nodes. */
export interface PreferredTerm {
  /** What a matching node scores, from 1 to 100. */
  weight: number;
  /** The nodes that are preferred. */
  preference: NodeSelectorTerm;
}

/** An eviction that is about to be tried. */
export interface ProposedEviction {
  /** The pod. */
  pod: Pod;
  /** The strategy that chose it. */
  strategy: string;
  /** The strategy's reason. */
  reason: string;
  /** The decision's intent. */
  intent: string;
}

/** Asks what evicting each candidate would cost. The host always sends every field. */
export interface RankRequest {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** Identifies the request. The reply must repeat it. A retry has the same one. */
  uid: string;
  /**
   * The optional reply features that this call allows. `replan` allows the reply's `replan`
   * and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
   * decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
   * allows the field of its name.
   */
  capabilities: string[];
  /** The profile that is running. */
  profile: string;
  /** The time of the cycle. Use it instead of a clock, so that plans can be repeated. */
  now: string;
  /** True when nothing will be evicted, whatever the reply. */
  dryRun: boolean;
  /** How long the host will wait for the reply. */
  timeoutSeconds: number;
  /** The `args` of the profile's `pluginConfig` entry, as written. */
  args: Record<string, unknown>;
  /** The registration's `include`. Fail the call if something that you need is not listed. */
  included: string[] | null;
  /** The registration's `annotations`. Pods and nodes seem to have no others. */
  annotationKeys: string[] | null;
  /** The kind of message. */
  kind: "RankRequest";
  /** The name under which the ranker is enabled. */
  ranker: string;
  /** The profile's candidates; with `include: [pendingPods]` also those that wait for a node. */
  candidates: Pod[];
  /** The profile's nodes. In a batch, those of the batch's candidates. */
  nodes: Node[];
}

/** The costs. A reply with an unknown field is rejected as a whole. */
export interface RankResponse {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** The kind of message. */
  kind: "RankResponse";
  /** The request's `uid`. */
  uid: string;
  /** By the pod's `uid`, in any unit. Cheaper pods go first, and one that is left out costs 0. */
  costs: Record<string, number> | null;
}

/** One test of a label or field. */
export interface Requirement {
  /** The label key, or `metadata.name` in `matchFields`. */
  key: string;
  /** In, NotIn, Exists or DoesNotExist. Node selectors also have Gt and Lt. */
  operator: string;
  /** The operands: some for In and NotIn, one for Gt and Lt, otherwise none. */
  values: string[];
}

/** Asks a strategy which pods should go. The host always sends every field. */
export interface StrategyRequest {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** Identifies the request. The reply must repeat it. A retry has the same one. */
  uid: string;
  /**
   * The optional reply features that this call allows. `replan` allows the reply's `replan`
   * and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
   * decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
   * allows the field of its name.
   */
  capabilities: string[];
  /** The profile that is running. */
  profile: string;
  /** The time of the cycle. Use it instead of a clock, so that plans can be repeated. */
  now: string;
  /** True when nothing will be evicted, whatever the reply. */
  dryRun: boolean;
  /** How long the host will wait for the reply. */
  timeoutSeconds: number;
  /** The `args` of the profile's `pluginConfig` entry, as written. */
  args: Record<string, unknown>;
  /** The registration's `include`. Fail the call if something that you need is not listed. */
  included: string[] | null;
  /** The registration's `annotations`. Pods and nodes seem to have no others. */
  annotationKeys: string[] | null;
  /** The kind of message. */
  kind: "StrategyRequest";
  /** The name under which the strategy is enabled. */
  strategy: string;
  /**
   * Whether the host checks where each pod would land. If not, a plain eviction ignores its
   * decision's `targetNodes`, `maxUtilization`, `maxReplicas`, `maxLoad` and `spread`.
   */
  placementCheck: boolean;
  /** What is left of the eviction limits. */
  budget: Budget;
  /**
   * The profile's ready nodes, by name; with `include: [unreadyNodes]` the others too. In a
   * batch, those of the batch's candidates.
   */
  nodes: Node[];
  /**
   * The pods that may be chosen, in any phase, by namespace and name. They have passed the
   * protections.
   */
  candidates: Pod[];
  /** With `include: [otherPods]`: the other active pods on `nodes`. They cannot be chosen. */
  otherPods: Pod[];
  /** With `include: [otherPods]`: the labels of each namespace. */
  namespaceLabels: Record<string, Record<string, string>>;
  /** 1 at first, and one more each time that the strategy is asked to replan. */
  round: number;
  /** What became of the decisions of earlier rounds. Pods and nodes are as in round 1. */
  outcomes: Outcome[];
  /**
   * With `include: [pendingPods]`: the pods that wait for a node. A decision may name one,
   * unless it is protected.
   */
  pendingPods: Pod[];
  /**
   * What this strategy of this profile last gave as `state`; at first empty. It is the same in
   * all rounds.
   */
  state: Record<string, unknown>;
  /**
   * With `include: [history]`: this strategy's latest 100 moves and 100 refusals in this
   * profile, the oldest first and one for each pod. It is the same in all rounds.
   */
  history: PastDecision[];
  /**
   * Whether the host lands each replacement on one of its decision's `targetNodes`. If not,
   * the scheduler picks among all open nodes, and a pick outside `targetNodes` refuses the
   * move.
   */
  steering: boolean;
  /** LeastAllocated or MostAllocated, by each `schedulerName` that means kube-scheduler. */
  schedulerScoring: Record<string, string>;
  /** The lowest and the highest minor version of Kubernetes that the scheduler may have. */
  schedulerVersions: number[];
  /** Why the strategy is being asked. */
  cause: Cause;
  /**
   * For each name under the registration's `objects`: all such objects, by namespace and name,
   * with their name, namespace, UID, labels and the granted fields. A list is empty only if
   * there are none. Fail the call if a name that you need is missing.
   */
  objects: Record<string, Record<string, unknown>[]>;
  /**
   * With `include: [eligibleNodes]`: the sets that this request's pods point to, each with its
   * nodes' names in order. In a batch they also name the nodes of other batches.
   */
  nodeSets: string[][];
}

/** A strategy's decisions. A reply with an unknown field is rejected as a whole. */
export interface StrategyResponse {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** The kind of message. */
  kind: "StrategyResponse";
  /** The request's `uid`. */
  uid: string;
  /** The decisions, most wanted first. Null counts as an empty list. */
  evictions: Decision[] | null;
  /** Call again, with the outcomes, if a decision is refused. Needs the `replan` capability. */
  replan?: boolean;
  /** Notes for the report. The host keeps the first 20. */
  warnings?: string[] | null;
  /**
   * Amounts that the evictions should reach, under names of the strategy's choice. Needs the
   * `goals` capability.
   */
  goals?: Record<string, number> | null;
  /**
   * Amounts that the evictions may use up. The last one may overshoot. Needs the `goals`
   * capability.
   */
  caps?: Record<string, number> | null;
  /** The groups that decisions name. Needs the `groups` capability. */
  groups?: Group[] | null;
  /**
   * Up to 16 KiB of JSON to be sent back in the next run. Null keeps what there was. Needs the
   * `state` capability.
   */
  state?: Record<string, unknown> | null;
  /**
   * One sentence on what the strategy saw, for the report and `explain`. The host keeps the
   * first 512 characters. Needs the `summary` capability.
   */
  summary?: string | null;
  /**
   * Asks to be called again after so long, with the cause RunAgain. The host waits from 1 to
   * 3,600 seconds. Needs the `runAgainAfterSeconds` capability.
   */
  runAgainAfterSeconds?: number | null;
}

/** A mark that keeps pods off a node unless they tolerate it. */
export interface Taint {
  /** The taint's key. */
  key: string;
  /** The taint's value; may be empty. */
  value: string;
  /** NoSchedule, PreferNoSchedule or NoExecute. */
  effect: string;
}

/** Taints that a pod accepts. */
export interface Toleration {
  /** The key that it covers. Empty covers all. */
  key: string;
  /** Equal (also when empty), Exists, Gt or Lt. */
  operator: string;
  /** What the taint's value is compared with. */
  value: string;
  /** The effect that it covers. Empty covers all. */
  effect: string;
  /** How long the pod may stay under a NoExecute taint. Null means for ever. */
  tolerationSeconds: number | null;
}

/** How evenly some pods must be spread. */
export interface TopologySpreadConstraint {
  /** The greatest allowed difference between the counts of two domains. */
  maxSkew: number;
  /** The node label whose values are the domains. */
  topologyKey: string;
  /** DoNotSchedule or ScheduleAnyway. */
  whenUnsatisfiable: string;
  /** Selects the pods to count. Null selects none. */
  labelSelector: LabelSelector | null;
  /** Labels whose values on this pod narrow the selector. */
  matchLabelKeys: string[];
  /** The number of domains that the scheduler assumes at least. */
  minDomains: number | null;
  /** Honor counts only the nodes that the pod's node selector and affinity allow; or Ignore. */
  nodeAffinityPolicy: string;
  /** Honor counts only the nodes whose taints the pod tolerates; or Ignore. */
  nodeTaintsPolicy: string;
}

/** What some pods add up to. `pods` is their number. With no pods, the maps are empty. */
export interface Totals {
  /** Their summed requests. */
  requests: Record<string, number>;
  /** Their measured usage, if the registration asks for KubernetesMetrics. */
  usage: Record<string, number>;
}

/** Asks whether some evictions must not happen. The host always sends every field. */
export interface VetoRequest {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** Identifies the request. The reply must repeat it. A retry has the same one. */
  uid: string;
  /**
   * The optional reply features that this call allows. `replan` allows the reply's `replan`
   * and a decision's `expectRefusal`. `goals` allows the reply's `goals` and `caps` and a
   * decision's `countsToward`. `groups` also allows a decision's `group`. Each of the others
   * allows the field of its name.
   */
  capabilities: string[];
  /** The profile that is running. */
  profile: string;
  /** The time of the cycle. Use it instead of a clock, so that plans can be repeated. */
  now: string;
  /** True when nothing will be evicted, whatever the reply. */
  dryRun: boolean;
  /** How long the host will wait for the reply. */
  timeoutSeconds: number;
  /** The `args` of the profile's `pluginConfig` entry, as written. */
  args: Record<string, unknown>;
  /** The registration's `include`. Fail the call if something that you need is not listed. */
  included: string[] | null;
  /** The registration's `annotations`. Pods and nodes seem to have no others. */
  annotationKeys: string[] | null;
  /** The kind of message. */
  kind: "VetoRequest";
  /** The name under which the veto is enabled. */
  veto: string;
  /** The evictions to review. */
  evictions: ProposedEviction[];
  /** The nodes that their pods are on. */
  nodes: Node[];
}

/** The evictions that must not happen. A reply with an unknown field is rejected as a whole. */
export interface VetoResponse {
  /** The version of the wire. */
  apiVersion: "descheduler-host.io/v1";
  /** The kind of message. */
  kind: "VetoResponse";
  /** The request's `uid`. */
  uid: string;
  /** The objections. An empty list, or null, lets every eviction through. */
  vetoes: Objection[] | null;
}

/** A weighted preference about other pods. */
export interface WeightedPodAffinityTerm {
  /** The strength of the preference, from 1 to 100. */
  weight: number;
  /** The pods that it concerns. */
  podAffinityTerm: PodAffinityTerm;
}

/** What a pod is a replica of. A Deployment is one workload across its ReplicaSets. */
export interface Workload {
  /** Its kind, such as Deployment. */
  kind: string;
  /** Its name. */
  name: string;
  /** How many pods it should have. Where the host cannot read that, how many it has. */
  replicas: number;
  /** How many are unready, terminating or missing, or were evicted earlier in this cycle. */
  unavailable: number;
}
