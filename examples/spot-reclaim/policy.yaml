apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: SpotReclaim
    url: http://127.0.0.1:8080/
    include: [otherPods]
    maxEvictionsPerCycle: 110 # a whole node
# No rate and no safety section: the node goes away whether or not its pods have left.
profiles:
  - name: main
    plugins:
      deschedule:
        enabled: [SpotReclaim]
