# Relieves nodes whose measured usage is well above the mean. It needs metrics-server.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 10
metricsProviders:
  - source: KubernetesMetrics
# Usage takes minutes to reflect a move, so each node gets time to settle.
rateLimits:
  - {per: Cluster, evictions: 20, period: 10m}
  - {per: Node, evictions: 2, period: 10m}
safety:
  maxUnavailablePerWorkload: 1
  ledger: kube-system/descheduler-measured-load
profiles:
  - name: measured-load
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true, minReplicas: 2, minPodAge: 15m}
      - name: LowNodeUtilization
        args:
          metricsUtilization: {source: KubernetesMetrics}
          useDeviationThresholds: true
          # These are points below the mean, so it cannot act while the mean is under 10%.
          thresholds: {cpu: 10, memory: 10}
          targetThresholds: {cpu: 15, memory: 15}
          evictionLimits: {node: 2}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
