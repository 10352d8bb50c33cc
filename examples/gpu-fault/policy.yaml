apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: GpuFault
    url: http://127.0.0.1:8080/
    include: [unreadyNodes]
    urgent: true
    mayCloseNodes: true
reactive:
  enabled: true
  subscriptions:
    GpuFault: [NodeCondition]
safety:
  ledger: kube-system/descheduler-gpu-fault
moves:
  closeNodes: true
profiles:
  - name: main
    plugins:
      deschedule:
        enabled: [GpuFault]
