# values.schema.json refuses any value that it does not name.

# Deployment or CronJob. Only a Deployment takes triggers and reacts to node events.
kind: Deployment

image:
  # Build it from deploy/Dockerfile, and name the place that you pushed it to.
  repository: descheduler-host
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For a Deployment.
deschedulingInterval: 5m
# With deschedulerPolicy.moves.steer or guardDrains, 1 counts as 2.
replicas: 1
deploymentAnnotations: {}
leaderElection:
  # A Deployment elects a leader regardless, unless it has one replica and rbac.create is false.
  enabled: false
  leaseDuration: 30s
  renewDeadline: 20s
  retryPeriod: 5s
  # Empty means the release's full name, and its namespace.
  resourceName: ""
  resourceNamespace: ""
podDisruptionBudget:
  # Steering and the guard turn it on regardless.
  enabled: false
  # Set one of these two. With neither, minAvailable is 1.
  minAvailable: null
  maxUnavailable: null
  unhealthyPodEvictionPolicy: null
  annotations: {}

# For a CronJob.
schedule: "*/5 * * * *"
suspend: false
timeZone: null
startingDeadlineSeconds: null
successfulJobsHistoryLimit: null
failedJobsHistoryLimit: null
activeDeadlineSeconds: null
ttlSecondsAfterFinished: null
cronJobApiVersion: batch/v1
cronJobAnnotations: {}
cronJobLabels: {}
jobAnnotations: {}
jobLabels: {}

command: [/bin/descheduler]
# Further flags, without their dashes. Write a switch as `dry-run: true`.
cmdOptions:
  v: 3

ledger:
  # Sets the policy's safety.ledger to a ConfigMap in the release's namespace, unless the policy
  # names one itself.
  enabled: true

deschedulerPolicyAPIVersion: descheduler/v1alpha2
# Helm merges your maps into these and replaces lists whole. Set a key to null to remove it.
# Set the whole policy to null to supply a ConfigMap with the release's full name yourself.
deschedulerPolicy:
  maxNoOfPodsToEvictPerNode: 5
  maxNoOfPodsToEvictTotal: 20
  rateLimits:
    - {per: Cluster, evictions: 50, period: 10m}
  reactive:
    enabled: true
  history:
    enabled: true
  profiles:
    - name: default
      pluginConfig:
        - name: DefaultEvictor
          args:
            nodeFit: true
            podProtections:
              extraEnabled: [PodsWithPVC]
        - name: RemovePodsViolatingNodeTaints
        - name: RemovePodsViolatingNodeAffinity
          args:
            nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
        - name: RemovePodsViolatingInterPodAntiAffinity
        - name: RemovePodsViolatingTopologySpreadConstraint
        - name: RemoveDuplicates
      plugins:
        deschedule:
          enabled:
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
        balance:
          enabled:
            - RemovePodsViolatingTopologySpreadConstraint
            - RemoveDuplicates

# Strategies that run in the host's pod, without its service account token. Needs Kubernetes 1.29.
# Each is a container with the further key `port`, such as {name: spot, image: "spot:1", port: 8080}.
# The host starts once /healthz answers on that port. Register it as http://127.0.0.1:PORT/.
strategySidecars: []

rbac:
  create: true
  # Added to the ClusterRole, whose own rules follow from the policy.
  extraRules: []
  # The rest is for deschedulerPolicy.moves. Narrows `patch` to the host's own changes. Needs 1.30.
  admissionPolicies: true
  # For surge where OwnerReferencesPermissionEnforcement is on, as in OpenShift. Grants `delete` on
  # pods, whose use the admission policy denies, and `update` on replicasets/finalizers.
  ownerReferencesEnforced: false
  # Powers that are off, but whose moves the host may still undo: closeNodes, surge or steer.
  # `helm upgrade` works this out itself. Tools that use `helm template`, such as Argo CD, cannot.
  keepUndoFor: []
serviceAccount:
  create: true
  name: ""
  annotations: {}
  automountServiceAccountToken: null
# For the pod. Unless it is true, the two lists below are added, so that you can mount a token.
automountServiceAccountToken: null
extraServiceAccountVolumes: []
extraServiceAccountVolumeMounts: []

# The admission webhooks of deschedulerPolicy.moves.steer and guardDrains.
steering:
  # Your own kubernetes.io/tls Secret, for FULLNAME-steering.NAMESPACE.svc. Empty makes one.
  secretName: ""
  # With your own certificate, give its authority as PEM, or an inject-ca annotation.
  caBundle: ""
  annotations: {}

# For a Deployment.
service:
  enabled: true
  annotations: {}
  ipFamilyPolicy: null
  ipFamilies: []
serviceMonitor:
  enabled: false
  apiVersion: monitoring.coreos.com/v1
  namespace: ""
  additionalLabels: {}
  interval: null
  honorLabels: true
  # The generated certificate cannot be verified. With your own, set this to false.
  insecureSkipVerify: true
  serverName: null
  metricRelabelings: []
  relabelings: []
# The alerts of monitoring/alerts.yaml, for the Prometheus operator.
prometheusRule:
  enabled: false
  namespace: ""
  additionalLabels: {}
  # Label matchers, such as job="a". Empty means the job and namespace that serviceMonitor gives.
  selector: ""
# monitoring/dashboard.json, in a ConfigMap that Grafana's sidecar loads.
dashboard:
  enabled: false
  namespace: ""
  additionalLabels: {}

# Memory grows with the cluster; see docs/performance.md.
resources:
  requests: {cpu: 200m, memory: 256Mi}
  limits: {memory: 1Gi}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
podSecurityContext:
  seccompProfile: {type: RuntimeDefault}
livenessProbe:
  httpGet: {scheme: HTTPS, port: https, path: /healthz}
  initialDelaySeconds: 10
  periodSeconds: 20
  timeoutSeconds: 5
readinessProbe:
  httpGet: {scheme: HTTPS, port: https, path: /readyz}
  periodSeconds: 5
  timeoutSeconds: 5
# auto makes a class just below the system's, so that the host can empty its own node. For a CronJob,
# or if rbac.create is false, it means system-cluster-critical, whose pods the host leaves alone.
priorityClassName: auto
resourceQuota:
  # Outside kube-system, GKE admits a pod of a system priority class only if a quota covers that
  # class. This adds one, which is too large to limit anything.
  enabled: true

# The container's ports. The HTTPS port is always there, and is named https unless you name it here.
ports: []
initContainers: []
env: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
affinity: {}
tolerations: []
# With none, a Deployment's replicas prefer different nodes.
topologySpreadConstraints: []
dnsConfig: {}
hostAliases: []
podAnnotations: {}
podLabels: {}
commonLabels: {}
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
