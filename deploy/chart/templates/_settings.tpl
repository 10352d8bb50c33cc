{{/*
A value as YAML. It takes the root and the value. Upstream's chart reads some values as templates.
Here that happens only if they refer to Helm, so that a webhook's args may hold other braces.
*/}}
{{- define "host.expanded" -}}
{{- $text := toYaml (last .) }}
{{- if regexMatch `\{\{[^}]*(\.(Release|Values|Chart|Capabilities|Files)\b|\b(include|template)\s)` $text }}
{{- $text = tpl $text (first .) }}
{{- end }}
{{- $text }}
{{- end }}

{{/* The policy as the host gets it. */}}
{{- define "host.policy" -}}
{{- $policy := include "host.expanded" (list . (.Values.deschedulerPolicy | default dict)) | fromYaml }}
{{- with $policy.Error }}
{{- fail (printf "deschedulerPolicy is not YAML once its templates are filled in: %s" .) }}
{{- end }}
{{- $safety := $policy.safety | default dict }}
{{- if and .Values.ledger.enabled (not $safety.ledger) }}
{{- $ledger := printf "%s/%s-ledger" (include "host.namespace" .) (include "host.fullname" .) }}
{{- $_ := set $policy "safety" (set $safety "ledger" $ledger) }}
{{- end }}
{{- $_ := set $policy "apiVersion" .Values.deschedulerPolicyAPIVersion }}
{{- set $policy "kind" "DeschedulerPolicy" | toYaml }}
{{- end }}

{{/* While no replica runs, gated pods wait and drains go unguarded, so both need a second one. */}}
{{- define "host.replicas" -}}
{{- $replicas := int .Values.replicas }}
{{- if and (eq $replicas 1) (include "host.admissionWebhooks" .) }}2{{ else }}{{ $replicas }}{{ end }}
{{- end }}

{{/* The host may move its own pod only if a successor takes the Lease and carries on. */}}
{{- define "host.priorityClass" -}}
{{- $class := .Values.priorityClassName | default "" }}
{{- if ne $class "auto" }}{{ $class }}
{{- else if and (eq .Values.kind "Deployment") .Values.rbac.create }}{{ include "host.fullname" . }}
{{- else }}system-cluster-critical
{{- end }}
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
{{- /* Even one replica has a twin while it is moved. A role of the user's own may lack the Lease. */}}
{{- if or .Values.rbac.create $election.enabled (gt (include "host.replicas" . | int) 1) }}
{{- $_ := set $flags "leader-elect" "true" }}
{{- $_ := set $flags "leader-elect-resource-name" ($election.resourceName | default (include "host.fullname" .)) }}
{{- /* Upstream's chart also takes the misspelt name. */}}
{{- $_ := set $flags "leader-elect-resource-namespace" (coalesce $election.resourceNamescape $election.resourceNamespace (include "host.namespace" .)) }}
{{- range $key := list "leaseDuration" "renewDeadline" "retryPeriod" }}
{{- with get $election $key }}
{{- $_ := set $flags (printf "leader-elect-%s" (kebabcase $key)) (toString .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if include "host.certificateSecret" . }}
{{- $_ := set $flags "tls-cert-file" "/steering-tls/tls.crt" }}
{{- $_ := set $flags "tls-private-key-file" "/steering-tls/tls.key" }}
{{- end }}
{{- /* Private GKE and the usual EKS firewall let the API server reach only this port and 443. */}}
{{- if include "host.admissionWebhooks" . }}
{{- $_ := set $flags "secure-port" "10250" }}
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

{{/* The port by which Services and the user's values know it. Admission webhooks do not change it. */}}
{{- define "host.publicPort" -}}
{{- $options := .Values.cmdOptions | default dict }}
{{- or (get $options "secure-port") (get $options "secure_port") | empty | ternary "10258" (include "host.port" .) }}
{{- end }}

{{- define "host.hasService" -}}
{{- if and (eq .Values.kind "Deployment") .Values.service.enabled (include "host.port" .) }}true{{ end }}
{{- end }}

{{- define "host.checksCallers" -}}
{{- $auth := get (include "host.flags" . | fromJson) "trigger-auth" }}
{{- if and (eq .Values.kind "Deployment") (include "host.port" .) (ne $auth "none") }}true{{ end }}
{{- end }}

{{- define "host.keepsHistory" -}}
{{- if ((include "host.policy" . | fromYaml | toJson | lower | fromJson).history).enabled }}true{{ end }}
{{- end }}

{{/* The ledger as namespace/name, or nothing. */}}
{{- define "host.ledger" -}}
{{- $ledger := ((include "host.policy" . | fromYaml | toJson | lower | fromJson).safety).ledger | default "" }}
{{- if and $ledger (ne (splitList "/" $ledger | len) 2) }}
{{- fail "deschedulerPolicy.safety.ledger must be namespace/name" }}
{{- end }}
{{- $ledger }}
{{- end }}

{{/* The Secret whose certificate every replica serves to the API server, unless the flags name another. */}}
{{- define "host.certificateSecret" -}}
{{- $options := .Values.cmdOptions | default dict | keys | join " " | replace "_" "-" }}
{{- if and (include "host.admissionWebhooks" .) (not (contains "tls-cert-file" $options)) }}
{{- (.Values.steering).secretName | default (printf "%s-steering" (include "host.fullname" .)) }}
{{- end }}
{{- end }}

{{/*
Helm starts a new kind before it deletes the former one, and a Job takes no Lease. This takes the
root, and the API version and name of the other kind.
*/}}
{{- define "host.refuseBeside" }}
{{- $root := first . }}
{{- $name := include "host.fullname" $root }}
{{- $namespace := include "host.namespace" $root }}
{{- $other := and $root.Release.IsUpgrade (lookup (index . 1) (last .) $namespace $name) | default dict }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $other) $root.Release.Name }}
{{- fail (printf "the %s would evict beside the new %s. Stop it first: kubectl --namespace %s delete %s %s --cascade=foreground" (last .) $root.Values.kind $namespace (last . | lower) $name) }}
{{- end }}
{{- end }}
