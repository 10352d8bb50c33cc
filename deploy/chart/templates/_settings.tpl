{{/* The policy as the host gets it. */}}
{{- define "host.policy" -}}
{{- $policy := deepCopy (.Values.deschedulerPolicy | default dict) }}
{{- $safety := $policy.safety | default dict }}
{{- if and .Values.ledger.enabled (not $safety.ledger) }}
{{- $ledger := printf "%s/%s-ledger" (include "host.namespace" .) (include "host.fullname" .) }}
{{- $_ := set $policy "safety" (set $safety "ledger" $ledger) }}
{{- end }}
{{- $_ := set $policy "apiVersion" .Values.deschedulerPolicyAPIVersion }}
{{- set $policy "kind" "DeschedulerPolicy" | toYaml }}
{{- end }}

{{/* The flags by name, as text. Ports and permissions are derived from these. */}}
{{- define "host.flags" -}}
{{- if not (has .Values.kind (list "Deployment" "CronJob")) }}
{{- fail (printf "kind must be Deployment or CronJob, not %v" .Values.kind) }}
{{- end }}
{{- $flags := dict "policy-config-file" "/policy-dir/policy.yaml" }}
{{- if eq .Values.kind "Deployment" }}
{{- $_ := set $flags "descheduling-interval" (required "a Deployment needs deschedulingInterval" .Values.deschedulingInterval | toString) }}
{{- $election := .Values.leaderElection | default dict }}
{{- if or $election.enabled (gt (int .Values.replicas) 1) }}
{{- $_ := set $flags "leader-elect" "true" }}
{{- $_ := set $flags "leader-elect-resource-name" ($election.resourceName | default (include "host.fullname" .)) }}
{{- $_ := set $flags "leader-elect-resource-namespace" ($election.resourceNamespace | default (include "host.namespace" .)) }}
{{- range $key := list "leaseDuration" "renewDeadline" "retryPeriod" }}
{{- with get $election $key }}
{{- $_ := set $flags (printf "leader-elect-%s" (kebabcase $key)) (toString .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range $key, $value := .Values.cmdOptions }}
{{- $name := replace "_" "-" $key }}
{{- if or (hasPrefix "leader-elect" $name) (eq $name "descheduling-interval") }}
{{- fail (printf "cmdOptions.%s: use leaderElection, kind and deschedulingInterval, from which the RBAC is derived" $key) }}
{{- else if kindIs "invalid" $value }}
{{- $_ := set $flags $name "" }}
{{- else }}
{{- $_ := set $flags $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{/* The HTTPS port, or nothing if it is off. */}}
{{- define "host.port" -}}
{{- $port := get (include "host.flags" . | fromJson) "secure-port" | default "10258" }}
{{- if ne $port "0" }}{{ $port }}{{ end }}
{{- end }}

{{- define "host.hasService" -}}
{{- if and (eq .Values.kind "Deployment") .Values.service.enabled (include "host.port" .) }}true{{ end }}
{{- end }}

{{- define "host.checksCallers" -}}
{{- $auth := get (include "host.flags" . | fromJson) "trigger-auth" }}
{{- if and (eq .Values.kind "Deployment") (include "host.port" .) (ne $auth "none") }}true{{ end }}
{{- end }}
