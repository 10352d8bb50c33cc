name: the answer comes in a later call, and names only nodes that the pod may use
webhook: {include: [eligibleNodes]}
nodes:
  - {name: full}
  - {name: empty}
  - {name: reserved, taints: ["team=data:NoSchedule"]}
pods:
  - {name: api-1, node: full, cpu: 3}
  - {name: web-1, node: full, cpu: 2}
  - {name: pinned-1, node: full, cpu: 2, spec: {nodeSelector: {kubernetes.io/hostname: full}}}
evicted: [web-1]
targets: {web-1: [empty]}
state: {}
---
name: even nodes stay as they are
webhook: {include: [eligibleNodes]}
nodes: [{name: n1}, {name: n2}]
pods:
  - {name: api-1, node: n1, cpu: 3}
  - {name: web-1, node: n2, cpu: 2}
evicted: []
