{{- if eq .Values.kind "CronJob" }}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "host.metadata" . | nindent 2 }}
spec:
  concurrencyPolicy: Forbid
  {{- range $key := list "schedule" "suspend" "timeZone" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "failedJobsHistoryLimit" }}
  {{- if not (kindIs "invalid" (index $.Values $key)) }}
  {{ $key }}: {{ index $.Values $key | toJson }}
  {{- end }}
  {{- end }}
  jobTemplate:
    spec:
      {{- /* A pod that was killed may have evicted already, so the next try waits for its turn. */}}
      backoffLimit: 0
      {{- range $key := list "activeDeadlineSeconds" "ttlSecondsAfterFinished" }}
      {{- if not (kindIs "invalid" (index $.Values $key)) }}
      {{ $key }}: {{ index $.Values $key | toJson }}
      {{- end }}
      {{- end }}
      template: {{- include "host.pod" . | nindent 8 }}
{{- end }}
