apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: teamstrategies.descheduler-host.io
spec:
  group: descheduler-host.io
  scope: Namespaced
  names:
    kind: TeamStrategy
    listKind: TeamStrategyList
    plural: teamstrategies
    singular: teamstrategy
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Evicted, type: integer, jsonPath: .status.evicted}
        - {name: Refused, type: integer, jsonPath: .status.refused}
        - {name: Refusals, type: string, jsonPath: '.status.conditions[?(@.type=="Refused")].message'}
        - {name: Last Run, type: date, jsonPath: .status.lastRunTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Cause, type: string, jsonPath: '.status.refusals[0].message', priority: 1}
        - {name: Service, type: string, jsonPath: .spec.service.name, priority: 1}
      schema:
        openAPIV3Schema:
          description: A strategy that sees and moves only the pods of its own namespace.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [service, caBundle]
              properties:
                service:
                  description: >-
                    A Service of the same namespace. The host calls a Ready pod that its selector
                    matches.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: Its name. The pod's certificate must be valid for NAME.NAMESPACE.svc.
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                    port:
                      description: Its port; 443 by default.
                      type: integer
                      minimum: 1
                      maximum: 65535
                    path:
                      description: The path to post to; / by default.
                      type: string
                      pattern: ^/[-A-Za-z0-9._~/]{0,255}$
                caBundle:
                  description: The authorities that may have signed its certificate, as PEM or as base64 of PEM.
                  type: string
                  minLength: 1
                  maxLength: 65536
                args:
                  description: Passed to the strategy as written. The whole spec may take 64 KiB.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              description: The last evicting cycle in which it ran, or why it does not run.
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that ran.
                  type: integer
                  format: int64
                state:
                  description: OK, Warning or Error.
                  type: string
                message:
                  description: The first error or warning, such as a timeout.
                  type: string
                lastRunTime:
                  description: When the cycle began.
                  type: string
                  format: date-time
                candidates:
                  description: The pods that were offered.
                  type: integer
                evicted:
                  description: The chosen pods that were evicted.
                  type: integer
                refused:
                  description: The chosen pods that were not.
                  type: integer
                refusals:
                  description: The refusals by code, the commonest first.
                  type: array
                  items:
                    type: object
                    required: [code, count]
                    properties:
                      code:
                        description: The refusal code, such as PodDisruptionBudget.
                        type: string
                      count:
                        description: How many chosen pods were refused with it.
                        type: integer
                      pod:
                        description: The first of them, as namespace/name.
                        type: string
                      message:
                        description: Why that pod was refused.
                        type: string
                conditions:
                  description: >-
                    Ready: it ran without an error. Degraded: it had a warning. Refused: a pod that
                    it chose was not evicted.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        description: Ready, Degraded or Refused.
                        type: string
                      status:
                        description: Whether it holds.
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, for people.
                        type: string
                      observedGeneration:
                        description: The generation of the spec that ran.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        description: When the cycle began in which the status last changed.
                        type: string
                        format: date-time
