apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: Spot
    url: http://127.0.0.1:8080/ # the demo puts the port of its own server here
    annotations: [spot.example/*]
    maxEvictionsPerCycle: 4
safety:
  ledger: kube-system/descheduler
moves:
  surge: Always
  closeNodes: true
  maxClosedNodes: 3
profiles:
  - name: demo
    nodeSelector: pool!=gpu
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true}
      - name: Spot
        args: {maxPrice: 0.2}
      - name: RemovePodsViolatingNodeTaints
    plugins:
      deschedule:
        enabled: [Spot, RemovePodsViolatingNodeTaints]
  - name: gpus
    nodeSelector: pool=gpu
    plugins:
      balance:
        enabled: [MakeRoomForPendingPods, ConsolidateNodes]
