name: a cordoned node loses its two least important pods
nodes:
  - {name: old-1, unschedulable: true}
  - name: new-1
pods:
  - {name: api-1, node: old-1, priority: 1000}
  - {name: batch-1, node: old-1, priority: -10}
  - {name: web-1, node: old-1, priority: 0}
  - {name: web-2, node: new-1, priority: 0}
evicted: [batch-1, web-1]
---
name: a pod that its budget holds back does not block the others
args: {podsPerNode: 1}
webhook: {include: [forecasts]}
nodes:
  - {name: old-1, unschedulable: true}
  - name: new-1
pods:
  - {name: db-1, node: old-1, priority: 0, labels: {app: db}}
  - {name: web-1, node: old-1, priority: 10}
objects:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {namespace: default, name: db}
    spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}
    status: {disruptionsAllowed: 0}
evicted: [web-1]
