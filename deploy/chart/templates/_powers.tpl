{{/* The policy's `moves` as JSON. Its keys are in lower case, since the host takes any case. */}}
{{- define "host.moves" -}}
{{- $moves := dict }}
{{- range $section, $keys := include "host.policy" . | fromYaml }}
{{- if eq (lower $section) "moves" }}
{{- range $key, $value := $keys }}
{{- $_ := set $moves (lower $key) $value }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $moves }}
{{- end }}

{{/* The powers that are on, as a JSON list. A CronJob never steers. */}}
{{- define "host.powers" -}}
{{- $moves := include "host.moves" . | fromJson }}
{{- $powers := list }}
{{- if $moves.closenodes }}{{ $powers = append $powers "closeNodes" }}{{ end }}
{{- if has $moves.surge (list "OptIn" "SingleReplica" "Always") }}{{ $powers = append $powers "surge" }}{{ end }}
{{- if and $moves.steer (eq .Values.kind "Deployment") }}{{ $powers = append $powers "steer" }}{{ end }}
{{- toJson $powers }}
{{- end }}

{{/*
The powers that are off but may have left something to undo, as a JSON list. The installed role
says which the release had. One stays for the upgrade that turns it off, and after that until the
ledger shows none of its moves.
*/}}
{{- define "host.formerPowers" -}}
{{- $former := .Values.rbac.keepUndoFor | default list }}
{{- if .Release.IsUpgrade }}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-moves" (include "host.fullname" .)) }}
{{- $noted := ($role.metadata).annotations | default dict }}
{{- $former = get $noted "descheduler-host.io/powers" | splitList "," | concat $former }}
{{- $signs := dict "closeNodes" `"groups":{"` "surge" `"method":"Surge"` "steer" `"steered":true` }}
{{- $ledger := include "host.ledger" . }}
{{- range get $noted "descheduler-host.io/former-powers" | splitList "," | compact }}
{{- $stored := and $ledger (lookup "v1" "ConfigMap" (dir $ledger) (base $ledger)).data | default dict }}
{{- if or (not $ledger) (get $stored "ledger.json" | contains (get $signs .)) }}
{{- $former = append $former . }}
{{- end }}
{{- end }}
{{- end }}
{{- range include "host.powers" . | fromJsonArray }}
{{- $former = without $former . }}
{{- end }}
{{- compact $former | uniq | sortAlpha | toJson }}
{{- end }}

{{/* The keys of `moves` for which the API server calls the host, joined by commas. */}}
{{- define "host.admissionWebhooks" -}}
{{- $keys := has "steer" (include "host.powers" . | fromJsonArray) | ternary (list "steer") list }}
{{- if (include "host.moves" . | fromJson).guarddrains }}
{{- if eq .Values.kind "CronJob" }}
{{- fail "deschedulerPolicy.moves.guardDrains needs kind: Deployment, since a CronJob has no pod that is always there to answer the API server" }}
{{- end }}
{{- $keys = append $keys "guardDrains" }}
{{- end }}
{{- join "," $keys }}
{{- end }}
