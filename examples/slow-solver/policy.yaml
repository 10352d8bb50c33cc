apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: SlowSolver
    url: http://127.0.0.1:8080/
    include: [eligibleNodes]
safety:
  ledger: kube-system/descheduler-slow-solver # It holds the state between calls.
profiles:
  - name: main
    plugins:
      deschedule:
        enabled: [SlowSolver]
