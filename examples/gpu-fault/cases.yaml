name: a condition moves the pods that use a GPU, and no others
moves: {closeNodes: true}
webhook: {include: [unreadyNodes], urgent: true}
nodes:
  - {name: gpu-1, resources: {nvidia.com/gpu: 4}, conditions: {GpuUnhealthy: true}}
  - {name: gpu-2, resources: {nvidia.com/gpu: 4}, conditions: {GpuUnhealthy: false}}
pods:
  - {name: train-1, node: gpu-1, spec: &uses-gpu {containers: [{name: app, resources: {requests: {nvidia.com/gpu: 1}}}]}}
  - {name: web-1, node: gpu-1}
  - {name: infer-1, node: gpu-2, spec: *uses-gpu}
evicted: [train-1]
landsOn: {train-1: gpu-2}
---
name: a trigger names the node and the fault
moves: {closeNodes: true}
webhook: {include: [unreadyNodes], urgent: true}
cause: {kind: Trigger, nodes: [gpu-2], data: {fault: Xid 79}}
nodes:
  - {name: gpu-1, resources: {nvidia.com/gpu: 4}}
  - {name: gpu-2, resources: {nvidia.com/gpu: 4}}
pods:
  - {name: train-1, node: gpu-1, spec: &uses-gpu {containers: [{name: app, resources: {requests: {nvidia.com/gpu: 1}}}]}}
  - {name: infer-1, node: gpu-2, spec: *uses-gpu}
evicted: [infer-1]
groups: {gpu-2: [infer-1]}
