{{/*
The strategies that run in the host's pod, as a JSON list of init containers. With restartPolicy
Always, the kubelet starts the host only once their startup probes pass, and they let a Job end.
*/}}
{{- define "host.sidecars" -}}
{{- /* Kubernetes mounts the account's token in each container that has nothing else at this path. */}}
{{- $noToken := dict "name" "no-token" "mountPath" "/var/run/secrets/kubernetes.io/serviceaccount" "readOnly" true }}
{{- $tokenVolumes := list }}
{{- range .Values.extraServiceAccountVolumes | default list }}
{{- $tokenVolumes = append $tokenVolumes .name }}
{{- end }}
{{- $ports := list (include "host.port" .) }}
{{- $containers := list }}
{{- range $sidecar := .Values.strategySidecars | default list }}
{{- if has (toString .port) $ports }}
{{- fail (printf "strategySidecars: %s needs a port of its own, since the host or another sidecar has %v" .name .port) }}
{{- end }}
{{- $ports = append $ports (toString .port) }}
{{- range .volumeMounts }}
{{- if has .name $tokenVolumes }}
{{- fail (printf "strategySidecars: %s must not mount %s, which holds the host's credentials" $sidecar.name .name) }}
{{- end }}
{{- end }}
{{- $container := dict "securityContext" $.Values.securityContext }}
{{- $_ := set $container "resources" (dict "requests" (dict "cpu" "50m" "memory" "128Mi") "limits" (dict "memory" "1Gi")) }}
{{- $_ := set $container "startupProbe" (dict "httpGet" (dict "path" "/healthz" "port" .port) "periodSeconds" 1 "timeoutSeconds" 5 "failureThreshold" 120) }}
{{- range $key, $value := omit . "port" }}{{ $_ := set $container $key $value }}{{ end }}
{{- $_ := set $container "restartPolicy" "Always" }}
{{- $_ := set $container "volumeMounts" (append (.volumeMounts | default list) $noToken) }}
{{- $containers = append $containers $container }}
{{- end }}
{{- toJson $containers }}
{{- end }}
