{{/* It has no checksum of the policy, because the host reloads that without a restart. */}}
{{- define "host.pod" -}}
{{- $port := include "host.port" . }}
{{- $portName := include "host.portName" . }}
{{- $probed := printf `"port":("https"|%s\b)` (include "host.publicPort" .) }}
{{- $ownToken := not .Values.automountServiceAccountToken }}
{{- $certificate := include "host.certificateSecret" . }}
{{- $serves := eq .Values.kind "Deployment" -}}
metadata:
  labels: {{- merge (include "host.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "host.account" . | quote }}
  {{- if kindIs "bool" .Values.automountServiceAccountToken }}
  automountServiceAccountToken: {{ .Values.automountServiceAccountToken }}
  {{- end }}
  restartPolicy: {{ $serves | ternary "Always" "Never" }}
  {{- with include "host.priorityClass" . }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "dnsConfig" "hostAliases" }}
  {{- with get $.Values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with concat (.Values.initContainers | default list) (include "host.sidecars" . | fromJsonArray) }}
  initContainers: {{ toJson . }}
  {{- end }}
  {{- if and $serves (not .Values.topologySpreadConstraints) }}
  {{- /* It is there with one replica too, so that scaling restarts no pod. */}}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "host.selector" . | nindent 10 }}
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
      {{- with include "host.ports" . | fromJsonArray }}
      ports: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key := $serves | ternary (list "livenessProbe" "readinessProbe") (list "livenessProbe") }}
      {{- with and $port (get $.Values $key) }}
      {{ $key }}: {{ regexReplaceAll $probed (toJson .) (printf `"port":%q` $portName) }}
      {{- end }}
      {{- end }}
      {{- range $key := list "resources" "securityContext" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      volumeMounts:
        - {name: policy, mountPath: /policy-dir, readOnly: true}
        {{- if $certificate }}
        - {name: steering-tls, mountPath: /steering-tls, readOnly: true}
        {{- end }}
        {{- with and $ownToken .Values.extraServiceAccountVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: policy
      configMap: {name: {{ include "host.fullname" . | quote }}}
    {{- with $certificate }}
    - name: steering-tls
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- if .Values.strategySidecars }}
    - {name: no-token, emptyDir: {}}
    {{- end }}
    {{- with and $ownToken .Values.extraServiceAccountVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* The user's ports as JSON, with the HTTPS port first. */}}
{{- define "host.ports" -}}
{{- $port := include "host.port" . }}
{{- $own := dict "name" "https" "containerPort" (int $port) }}
{{- $ports := empty $port | ternary list (list $own) }}
{{- range .Values.ports | default list }}
{{- if and $port (has (toString .containerPort) (list $port (include "host.publicPort" $))) }}
{{- $_ := mergeOverwrite $own (omit . "containerPort") }}
{{- else }}
{{- $ports = append $ports . }}
{{- end }}
{{- end }}
{{- toJson $ports }}
{{- end }}

{{- define "host.portName" -}}
{{- if include "host.port" . }}{{ (include "host.ports" . | fromJsonArray | first).name }}{{ end }}
{{- end }}

{{/*
The host's pod, less all that could depend on something that was just uninstalled: Secrets,
volumes, and the quota for its priority class.
*/}}
{{- define "host.cleanupPod" -}}
{{- $name := printf "%s-cleanup" (include "host.fullname" .) }}
{{- $pod := include "host.pod" . | fromYaml }}
{{- $container := pick (first $pod.spec.containers) "name" "image" "imagePullPolicy" "command" "resources" "securityContext" }}
{{- $args := list "cleanup" "--policy-config-file=/policy-dir/policy.yaml" "--client-connection-qps=50" }}
{{- range $flag, $value := pick (include "host.flags" . | fromJson) "leader-elect-resource-name" "leader-elect-resource-namespace" }}
{{- $args = append $args (printf "--%s=%s" $flag $value) }}
{{- end }}
{{- $mounts := list (dict "name" "policy" "mountPath" "/policy-dir" "readOnly" true) }}
{{- $volumes := list (dict "name" "policy" "configMap" (dict "name" $name)) }}
{{- if not .Values.automountServiceAccountToken }}
{{- $mounts = concat $mounts (.Values.extraServiceAccountVolumeMounts | default list) }}
{{- $volumes = concat $volumes (.Values.extraServiceAccountVolumes | default list) }}
{{- end }}
{{- $env := list }}
{{- range .Values.env | default list }}
{{- if not .valueFrom }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- $container = merge (dict "args" $args "env" $env "volumeMounts" $mounts) $container }}
{{- $own := dict "serviceAccountName" $name "restartPolicy" "Never" "containers" (list $container) "volumes" $volumes }}
{{- $kept := omit $pod.spec "priorityClassName" "initContainers" }}
{{- range $key, $value := $own }}{{ $_ := set $kept $key $value }}{{ end }}
{{- set $pod "spec" $kept | toYaml }}
{{- end }}
