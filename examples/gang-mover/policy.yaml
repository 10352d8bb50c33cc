apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: GangMover
    url: http://127.0.0.1:8080/
    include: [otherPods, unreadyNodes, eligibleNodes]
    maxEvictionsPerCycle: 64
    argsSchema:
      type: object
      additionalProperties: false
      properties:
        gangLabel: {type: string, minLength: 1}
safety:
  ledger: kube-system/descheduler-gang-mover
profiles:
  - name: main
    safety: {maxUnavailablePerWorkload: "100%"} # a gang goes down together
    pluginConfig:
      - name: GangMover
        args: {gangLabel: scheduling.x-k8s.io/pod-group}
    plugins:
      deschedule:
        enabled: [GangMover]
