name: one member on a cordoned node takes its gang along, and no other
webhook: {include: [otherPods, unreadyNodes, eligibleNodes]}
safety: {maxUnavailablePerWorkload: "100%"}
nodes:
  - {name: old-1, unschedulable: true}
  - name: new-1
  - name: new-2
pods:
  - {name: train-1, node: old-1, labels: &train {scheduling.x-k8s.io/pod-group: train}}
  - {name: train-2, node: new-1, labels: *train}
  - {name: train-3, node: new-2, labels: *train}
  - {name: train-4, node: new-2, labels: *train, namespace: other-team}
  - {name: render-1, node: new-1, labels: {scheduling.x-k8s.io/pod-group: render}}
  - {name: web-1, node: old-1}
evicted: [train-1, train-2, train-3]
---
name: a budget that holds one member holds them all
args: {gangLabel: gang}
webhook: {include: [otherPods, unreadyNodes, eligibleNodes]}
safety: {maxUnavailablePerWorkload: "100%"}
nodes:
  - {name: old-1, unschedulable: true}
  - name: new-1
pods:
  - {name: train-1, node: old-1, labels: {gang: train}}
  - {name: train-2, node: new-1, labels: {gang: train}}
  - {name: train-3, node: new-1, labels: {gang: train, role: leader}}
objects:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {namespace: default, name: leader}
    spec: {minAvailable: 1, selector: {matchLabels: {role: leader}}}
    status: {disruptionsAllowed: 0}
evicted: []
refused: {train-1: GroupRefused, train-2: GroupRefused, train-3: GroupRefused}
---
name: so does a member that is protected
args: {gangLabel: gang}
webhook: {include: [otherPods, unreadyNodes, eligibleNodes]}
safety: {maxUnavailablePerWorkload: "100%"}
nodes:
  - {name: old-1, unschedulable: true}
  - name: new-1
pods:
  - {name: train-1, node: old-1, labels: {gang: train}}
  - {name: train-2, node: new-1, labels: {gang: train}, annotations: {descheduler-host.io/do-not-evict: "true"}}
evicted: []
---
name: a member on a node that is not ready goes with the rest
args: {gangLabel: gang}
webhook: {include: [otherPods, unreadyNodes, eligibleNodes]}
safety: {maxUnavailablePerWorkload: "100%"}
nodes:
  - {name: old-1, unschedulable: true}
  - {name: lost-1, ready: false}
  - name: new-1
pods:
  - {name: train-1, node: old-1, labels: {gang: train}}
  - {name: train-2, node: lost-1, labels: {gang: train}}
evicted: [train-1, train-2]
---
name: a gang stays if a member has nowhere to go, even with no placement check
args: {gangLabel: gang}
webhook: {include: [otherPods, unreadyNodes, eligibleNodes]}
safety: {maxUnavailablePerWorkload: "100%", placementCheck: false}
nodes:
  - {name: old-1, unschedulable: true, labels: {gpu: a100}}
  - name: new-1
pods:
  - {name: train-1, node: old-1, labels: {gang: train}, spec: {nodeSelector: {gpu: a100}}}
  - {name: train-2, node: new-1, labels: {gang: train}}
evicted: []
