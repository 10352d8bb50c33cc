apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: Spot
    url: http://127.0.0.1:8080/ # the demo puts the port of its own server here
    annotations: [spot.example/*]
    maxEvictionsPerCycle: 4
safety:
  placementCheck: true
profiles:
  - name: demo
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true}
      - name: Spot
        args: {maxPrice: 0.2}
      - name: RemovePodsViolatingNodeTaints
    plugins:
      deschedule:
        enabled: [Spot, RemovePodsViolatingNodeTaints]
