apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: main
    pluginConfig:
      - name: stuck-unready
        args: {maxEvictionsPerCycle: 3}
    plugins:
      deschedule:
        enabled: [stuck-unready]
