apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
prices:
  annotation: example.com/hourly-usd
webhooks:
  - name: CheaperNodes
    url: http://127.0.0.1:8080/
    include: [eligibleNodes, otherPods]
    mayCloseNodes: true
safety:
  ledger: kube-system/descheduler-cheaper-nodes
moves:
  closeNodes: true
  steer: true
profiles:
  - name: main
    plugins:
      balance:
        enabled: [CheaperNodes]
