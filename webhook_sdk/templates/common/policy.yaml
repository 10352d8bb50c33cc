# This policy calls a server on your own machine. values.yaml has the one for the cluster.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
webhooks:
  - name: TemplateName
    url: http://127.0.0.1:8080/
    maxEvictionsPerCycle: 5
    argsSchema:
      properties:
        maxRestarts: {type: integer, minimum: 0}
      additionalProperties: false
profiles:
  - name: main
    pluginConfig:
      - name: TemplateName
        args: {maxRestarts: 5}
    plugins:
      deschedule:
        enabled: [TemplateName]
