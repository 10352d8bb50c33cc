{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if and (eq .Values.kind "Deployment") (or $budget.enabled (include "host.admissionWebhooks" .)) }}
{{- if and $budget.minAvailable $budget.maxUnavailable }}
{{- fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "host.metadata" . | nindent 2 }}
  {{- with $budget.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- /* As in upstream's chart, a zero gives way to the other value. */}}
  {{- if $budget.minAvailable }}
  minAvailable: {{ $budget.minAvailable }}
  {{- else if or $budget.maxUnavailable (eq (toString $budget.maxUnavailable) "0") }}
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- else }}
  minAvailable: {{ eq (toString $budget.minAvailable) "0" | ternary 0 1 }}
  {{- end }}
  {{- /* A budget that nobody asked for must not block a drain while the host is broken. */}}
  {{- with $budget.unhealthyPodEvictionPolicy | default (and (not $budget.enabled) "AlwaysAllow") }}
  unhealthyPodEvictionPolicy: {{ quote . }}
  {{- end }}
  selector:
    matchLabels: {{- include "host.selector" . | nindent 6 }}
{{- end }}
