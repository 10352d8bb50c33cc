# These values for the descheduler-host chart register the Service of manifests.yaml.
deschedulerPolicy:
  webhooks:
    - name: TemplateName
      service: {namespace: tools, name: template-name, port: 8443}
      caBundle: CA_BUNDLE
      tokenFile: /strategies/template-name/token
      # The host only reports what the strategy chooses, until you remove the next line.
      dryRun: true
      maxEvictionsPerCycle: 5
      argsSchema:
        properties:
          maxRestarts: {type: integer, minimum: 0}
        additionalProperties: false
  profiles:
    - name: template-name
      pluginConfig:
        - name: TemplateName
          args: {maxRestarts: 5}
      plugins:
        deschedule:
          enabled: [TemplateName]
extraVolumes:
  - {name: template-name, secret: {secretName: template-name-token}}
extraVolumeMounts:
  - {name: template-name, mountPath: /strategies/template-name, readOnly: true}
