{{- /* The two webhooks share a Service and a certificate, which are named after steering. */}}
{{- $webhooks := include "host.admissionWebhooks" . | splitList "," | compact }}
{{- if $webhooks }}
{{- if not (include "host.port" .) }}
{{- fail (printf "deschedulerPolicy.moves.%s needs the HTTPS port, which cmdOptions.secure-port turns off" (first $webhooks)) }}
{{- end }}
{{- $steering := .Values.steering | default dict }}
{{- $name := printf "%s-steering" (include "host.fullname" .) }}
{{- $namespace := include "host.namespace" . }}
{{- $metadata := include "host.metadata" . | fromYaml | merge (dict "name" $name) }}
{{- /* Without this AKS rewrites namespaceSelector, and Helm's next apply conflicts with that. */}}
{{- $annotations := merge (dict) ($steering.annotations | default dict) (dict "admissions.enforcer/disabled" "true") }}
{{- $authority := $steering.caBundle | default "" | b64enc }}
{{- if and (include "host.certificateSecret" .) (not $steering.secretName) }}
{{- $data := (lookup "v1" "Secret" $namespace $name).data }}
{{- if not $data }}
{{- $address := printf "%s.%s.svc" $name $namespace }}
{{- $issuer := genCA $name 3650 }}
{{- $made := genSignedCert $name nil (list $address) 3650 $issuer }}
{{- $data = dict "ca.crt" (b64enc $issuer.Cert) "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata: {{- toYaml $metadata | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- else if not (or $authority (keys $annotations | join " " | contains "inject-ca")) }}
{{- fail (printf "your own certificate, which must be for %s.%s.svc, needs steering.caBundle, or one of steering.annotations that has it injected, such as cert-manager.io/inject-ca-from" $name $namespace) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector: {{- include "host.selector" . | nindent 4 }}
  ports:
    {{- /* With the name https, the ServiceMonitor would scrape each pod twice. */}}
    - {name: admission, port: {{ include "host.publicPort" . }}, targetPort: {{ include "host.portName" . | quote }}}

{{- $metadata = set (omit $metadata "namespace") "annotations" $annotations }}
{{- $service := dict "namespace" $namespace "name" $name "port" (include "host.publicPort" . | int) }}
{{- $client := empty $authority | ternary dict (dict "caBundle" $authority) }}
{{- if has "steer" $webhooks }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- toYaml $metadata | nindent 2 }}
webhooks:
  - name: steering.descheduler-host.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    {{- /* A standby waits up to a second for the leader. */}}
    timeoutSeconds: 2
    clientConfig: {{ set $service "path" "/admission/pods" | set $client "service" | toJson }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-public, kube-node-lease]}
    matchConditions:
      - name: has-a-controller
        expression: >-
          has(object.metadata.ownerReferences) &&
          object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
      - name: has-no-node
        expression: "!has(object.spec.nodeName)"
      - name: is-not-the-host
        expression: >-
          !(request.namespace == {{ quote $namespace }} && has(object.metadata.labels)
          {{- range $key, $value := include "host.selector" . | fromYaml }}
          && {{ quote $key }} in object.metadata.labels && object.metadata.labels[{{ quote $key }}] == {{ quote $value }}
          {{- end }})
{{- end }}

{{- if has "guardDrains" $webhooks }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- set $metadata "name" (printf "%s-guard" (include "host.fullname" .)) | toYaml | nindent 2 }}
webhooks:
  {{- /* It leaves no namespace out, since the cluster's DNS gains as much as any workload. */}}
  - name: guard.descheduler-host.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    {{- /* The host answers within about 3 s. */}}
    timeoutSeconds: 5
    clientConfig: {{ set $service "path" "/admission/evictions" | set $client "service" | toJson }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    matchConditions:
      - name: is-not-by-the-host
        expression: request.userInfo.username != {{ printf "system:serviceaccount:%s:%s" $namespace (include "host.account" .) | quote }}
{{- end }}
{{- end }}
