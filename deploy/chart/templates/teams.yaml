{{- if and .Values.rbac.create (include "host.allowsTeams" .) }}
{{- /* A namespace's admin may write its TeamStrategies, and only the host may write their status. */}}
{{- range $role, $verbs := dict "admin" "create, update, patch, delete, deletecollection" "view" "get, list, watch" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-teams-%s" (include "host.fullname" $) $role | quote }}
  labels:
    {{- include "host.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [descheduler-host.io], resources: [teamstrategies], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
