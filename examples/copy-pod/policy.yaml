apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
safety:
  ledger: kube-system/descheduler-copy-pod
webhooks:
  - name: CopyPod
    url: http://127.0.0.1:8080/
    timeout: 30s
    labelSelector:
      matchLabels: {copy-pod.example/movable: "true"}
    namespaces: {include: [default]} # where rbac.yaml lets it create pods
    maxEvictionsPerCycle: 2
    migration: {timeout: 5m}
profiles:
  - name: main
    pluginConfig:
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20}
          targetThresholds: {cpu: 60}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
