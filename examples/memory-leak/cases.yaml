name: an old pod near its limit restarts; young, roomy, unlimited and unmeasured ones stay
webhook: {usage: {source: KubernetesMetrics}}
nodes:
  - name: n1
  - name: n2
pods:
  - name: leaky-1
    node: n1
    age: 72h
    spec: &limited
      containers: [{name: app, resources: {limits: {memory: 1000Mi}}}]
  - {name: young-1, node: n1, age: 5m, spec: *limited}
  - {name: roomy-1, node: n1, age: 72h, spec: *limited}
  - {name: unmeasured-1, node: n2, age: 72h, spec: *limited}
  - {name: unlimited-1, node: n2, age: 72h}
objects:
  - &sample
    apiVersion: metrics.k8s.io/v1beta1
    kind: PodMetrics
    metadata: {namespace: default, name: leaky-1}
    containers: [{name: app, usage: {cpu: 10m, memory: 950Mi}}]
  - {<<: *sample, metadata: {namespace: default, name: young-1}}
  - {<<: *sample, metadata: {namespace: default, name: unlimited-1}}
  - <<: *sample
    metadata: {namespace: default, name: roomy-1}
    containers: [{name: app, usage: {cpu: 10m, memory: 500Mi}}]
  - &node
    apiVersion: metrics.k8s.io/v1beta1
    kind: NodeMetrics
    metadata: {name: n1}
    usage: {cpu: 1, memory: 4Gi}
  - {<<: *node, metadata: {name: n2}}
evicted: [leaky-1]
