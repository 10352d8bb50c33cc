{{- if and .Values.rbac.create (include "host.checksCallers" .) }}
{{- /* Nobody is bound to these. The resources exist only for the host's access reviews. */}}
{{- range $role := list "trigger" "view" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-%s" (include "host.fullname" $) $role | quote }}
  labels: {{- include "host.labels" $ | nindent 4 }}
rules:
  {{- if eq $role "trigger" }}
  - {apiGroups: [descheduler-host.io], resources: [runs], verbs: [create]}
  {{- end }}
  - {apiGroups: [descheduler-host.io], resources: [runs], verbs: [get, list]}
  - {apiGroups: [descheduler-host.io], resources: [webhooks], verbs: [list]}
  - {apiGroups: [descheduler-host.io], resources: [status], verbs: [get]}
{{- end }}
{{- end }}
