{{/* It has no checksum of the policy, because the host reloads that without a restart. */}}
{{- define "host.pod" -}}
{{- $port := include "host.port" . }}
{{- $serves := eq .Values.kind "Deployment" -}}
metadata:
  labels: {{- merge (include "host.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "host.account" . | quote }}
  restartPolicy: {{ $serves | ternary "Always" "Never" }}
  {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "dnsConfig" }}
  {{- with get $.Values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with .Values.podSecurityContext }}
  securityContext: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: descheduler
      image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: {{ toJson .Values.command }}
      args:
        {{- range $name, $value := include "host.flags" . | fromJson }}
        - {{ empty $value | ternary (printf "--%s" $name) (printf "--%s=%s" $name $value) | quote }}
        {{- end }}
      env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $port }}
      ports:
        - {name: https, containerPort: {{ $port }}}
      {{- with .Values.livenessProbe }}
      livenessProbe: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with and $serves .Values.readinessProbe }}
      readinessProbe: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- range $key := list "resources" "securityContext" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      volumeMounts:
        - {name: policy, mountPath: /policy-dir, readOnly: true}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: policy
      configMap: {name: {{ include "host.fullname" . | quote }}}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
