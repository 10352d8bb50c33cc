apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: TemplateName
    url: http://127.0.0.1:8080/
    # In a cluster, put it behind a Service and replace `url` with:
    # service: {namespace: tools, name: template-name, port: 8080, scheme: http}
    # allowInsecureHTTP: true
    maxEvictionsPerCycle: 5
profiles:
  - name: main
    pluginConfig:
      - name: TemplateName
        args: {maxRestarts: 5}
    plugins:
      deschedule:
        enabled: [TemplateName]
