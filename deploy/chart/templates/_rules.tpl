{{/*
The cluster-wide rules, which mirror host/cycle/needs.py. The policy is read in lower case,
since the host takes keys in any case.
*/}}
{{- define "host.rules" -}}
{{- $text := include "host.policy" . | fromYaml | toJson | lower }}
{{- $read := eq .Values.kind "Deployment" | ternary "[list, watch]" "[list]" -}}
- {apiGroups: [""], resources: [nodes, namespaces, pods, replicationcontrollers], verbs: {{ $read }}}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes, resourcequotas], verbs: {{ $read }}}
- {apiGroups: [apps], resources: [replicasets, deployments, statefulsets], verbs: {{ $read }}}
- {apiGroups: [batch], resources: [jobs], verbs: {{ $read }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ $read }}}
- {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: {{ $read }}}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: {{ $read }}}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- /* A policy that the chart cannot see gets what upstream's chart grants. */}}
{{- if or (not .Values.deschedulerPolicy) (regexMatch `"prioritythreshold":\{[^}]*"name":"[^"]` $text) }}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: {{ $read }}}
{{- end }}
{{- if has "closeNodes" (include "host.powers" . | fromJsonArray) }}
- {apiGroups: [scheduling.k8s.io, scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.run.ai], resources: [podgroups], verbs: {{ $read }}}
{{- end }}
{{- if has "surge" (include "host.powers" . | fromJsonArray) }}
- {apiGroups: [""], resources: [services], verbs: {{ $read }}}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: {{ $read }}}
{{- end }}
{{- if include "host.keepsHistory" . }}
- {apiGroups: [descheduler-host.io], resources: [podmoves], verbs: [list, create, patch, delete]}
{{- end }}
{{- if regexMatch `"source":"kubernetesmetrics"|"metricscollector":\{"enabled":true` $text }}
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
{{- end }}
{{- if include "host.enablesResources" . }}
- {apiGroups: [descheduler-host.io], resources: [deschedulerstrategies], verbs: {{ $read }}}
- {apiGroups: [descheduler-host.io], resources: [deschedulerstrategies/status], verbs: [patch]}
{{- end }}
{{- if include "host.allowsTeams" . }}
- {apiGroups: [""], resources: [services], verbs: {{ $read }}}
- {apiGroups: [descheduler-host.io], resources: [teamstrategies], verbs: {{ $read }}}
- {apiGroups: [descheduler-host.io], resources: [teamstrategies/status], verbs: [patch]}
{{- end }}
{{- if include "host.checksCallers" . }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- range include "host.grantedKinds" . | fromJsonArray }}
- {apiGroups: [{{ quote .group }}], resources: [{{ quote .plural }}], verbs: {{ $read }}}
{{- end }}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The names that the profiles enable, as a JSON list. */}}
{{- define "host.enabled" -}}
{{- $names := list }}
{{- range regexFindAll `"(?i:enabled)":\[[^\]]*\]` (include "host.policy" . | fromYaml | toJson) -1 }}
{{- $names = substr 10 -1 . | fromJsonArray | concat $names }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{- define "host.allowsTeams" -}}
{{- if (include "host.policy" . | fromYaml | toJson | lower | fromJson).teamstrategies }}true{{ end }}
{{- end }}

{{/* A lower-case name that is no webhook means a DeschedulerStrategy. */}}
{{- define "host.enablesResources" -}}
{{- $webhooks := list }}
{{- range (include "host.policy" . | fromYaml).webhooks }}
{{- $webhooks = append $webhooks .name }}
{{- end }}
{{- range include "host.enabled" . | fromJsonArray }}
{{- if and (eq . (lower .)) (not (has . $webhooks)) }}true{{ end }}
{{- end }}
{{- end }}

{{/*
The group and plural of each kind in the `objects` of an enabled webhook, as a JSON list. It mirrors
host/cluster/grants.py. The host lists a kind in all namespaces at once, so a Role would not do.
*/}}
{{- define "host.grantedKinds" -}}
{{- $enabled := include "host.enabled" . | lower | fromJsonArray }}
{{- $kinds := list }}
{{- range $webhook := (include "host.policy" . | fromYaml | toJson | lower | fromJson).webhooks }}
{{- range $name, $grant := has .name $enabled | ternary .objects dict }}
{{- $grant = kindIs "map" $grant | ternary $grant dict }}
{{- $plural := printf "%vs" (get $grant "kind") }}
{{- $plural = regexReplaceAll `(s|x|z|ch|sh)s$` $plural "${1}es" }}
{{- $plural = regexReplaceAll `([^aeiou])ys$` $plural "${1}ies" }}
{{- $plural = $grant.resource | default (eq $plural "endpointses" | ternary "endpoints" $plural) }}
{{- /* A wildcard would be granted, although the host refuses the policy. */}}
{{- if not (and $grant.kind (regexMatch `^([-a-z0-9.]+/)?v[a-z0-9]+ [-a-z0-9]+$` (printf "%v %v" $grant.apiversion $plural))) }}
{{- fail (printf "deschedulerPolicy.webhooks: objects.%s of %s needs an apiVersion and a kind, such as autoscaling/v2 and HorizontalPodAutoscaler" $name $webhook.name) }}
{{- end }}
{{- $kinds = append $kinds (dict "group" (splitList "/" $grant.apiversion | initial | join "") "plural" $plural) }}
{{- end }}
{{- end }}
{{- uniq $kinds | toJson }}
{{- end }}

{{/*
A Role for one object, and its binding. It takes root, suffix, the object's group, resource,
namespace and name, and verbs. An account and annotations are optional.
*/}}
{{- define "host.role" }}
{{- $name := printf "%s-%s" (include "host.fullname" .root) .suffix }}
{{- $metadata := dict "name" $name "namespace" .namespace "labels" (include "host.labels" .root | fromYaml) }}
{{- $metadata = merge $metadata (pick . "annotations") }}
{{- $account := .account | default (include "host.account" .root) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  {{- /* RBAC cannot narrow `create` by name. */}}
  {{- if has "create" .verbs }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], verbs: [create]}
  {{- end }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], resourceNames: [{{ quote .name }}], verbs: {{ without .verbs "create" | toJson }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: [{kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ include "host.namespace" .root | quote }}}]
{{- end }}
