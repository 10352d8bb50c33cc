apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
safety:
  ledger: kube-system/descheduler-etcd-leader
  maxUnavailablePerWorkload: 1
webhooks:
  - name: EtcdLeader
    url: http://127.0.0.1:8080/
    timeout: 30s
    labelSelector:
      matchLabels: {app: etcd}
    namespaces: {include: [default]}
    handover: {timeout: 5m}
profiles:
  - name: main
    pluginConfig:
      - {name: RemovePodsViolatingNodeTaints, args: {}}
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints]
