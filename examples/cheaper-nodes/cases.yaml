name: each pod goes to a cheaper node that it may use and that has room
webhook: {include: [eligibleNodes, otherPods]}
prices: {annotation: example.com/hourly-usd}
moves: {closeNodes: true, steer: true}
nodes:
  - {name: dear, annotations: {example.com/hourly-usd: "0.8"}}
  - {name: gpu, annotations: {example.com/hourly-usd: "0.3"}, taints: ["gpu:NoSchedule"]}
  - {name: small-1, annotations: {example.com/hourly-usd: "0.1"}, cpu: 4}
  - {name: small-2, annotations: {example.com/hourly-usd: "0.1"}, cpu: 4}
pods:
  - {name: api-1, node: dear, cpu: 3}
  - {name: web-1, node: dear, cpu: 2}
  - {name: logs-1, node: dear, owner: DaemonSet}
evicted: [api-1, web-1]
landsOn: {api-1: small-1, web-1: small-2}
groups: {dear: [api-1, web-1]}
---
name: nothing moves unless everything fits, and an unknown price is not cheap
webhook: {include: [eligibleNodes, otherPods]}
prices: {annotation: example.com/hourly-usd}
moves: {closeNodes: true, steer: true}
nodes:
  - {name: dear, annotations: {example.com/hourly-usd: "0.8"}}
  - {name: small-1, annotations: {example.com/hourly-usd: "0.1"}, cpu: 4}
  - name: unpriced
pods:
  - {name: api-1, node: dear, cpu: 3}
  - {name: web-1, node: dear, cpu: 2}
evicted: []
groups: {dear: []}
---
name: a node with a protected pod is passed over, and so is one whose group is refused
webhook: {include: [eligibleNodes, otherPods]}
prices: {annotation: example.com/hourly-usd}
moves: {closeNodes: true, steer: true}
nodes:
  - {name: dear-1, annotations: {example.com/hourly-usd: "0.9"}}
  - {name: dear-2, annotations: {example.com/hourly-usd: "0.8"}, cpu: 1}
  - {name: dear-3, annotations: {example.com/hourly-usd: "0.7"}, cpu: 1}
  - {name: small-1, annotations: {example.com/hourly-usd: "0.1"}}
pods:
  - {name: api-1, node: dear-1, cpu: 1}
  - {name: job-1, node: dear-1, annotations: {descheduler-host.io/do-not-evict: "true"}}
  - {name: db-1, node: dear-2, cpu: 1, labels: {app: db}}
  - {name: web-1, node: dear-3, cpu: 1}
objects:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {namespace: default, name: db}
    spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}
    status: {disruptionsAllowed: 0}
evicted: [web-1]
refused: {db-1: GroupRefused}
messages: {db-1: PodDisruptionBudget}
