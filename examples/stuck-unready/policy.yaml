apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
# Unready pods never count against maxUnavailablePerWorkload, so a rate paces them.
rateLimits:
  - {per: Workload, evictions: 3, period: 1h}
safety:
  ledger: kube-system/descheduler-stuck-unready
profiles:
  - name: main
    pluginConfig:
      - name: stuck-unready
        args: {maxEvictionsPerCycle: 3}
    plugins:
      deschedule:
        enabled: [stuck-unready]
