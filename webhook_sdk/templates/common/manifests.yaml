# These run the strategy in the cluster. README.md makes the two Secrets.
apiVersion: apps/v1
kind: Deployment
metadata: {name: template-name}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: template-name}
  template:
    metadata:
      labels: {app.kubernetes.io/name: template-name}
    spec:
      # A strategy needs no cluster credentials.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: template-name}
      containers:
        - name: strategy
          image: IMAGE
          args:
            - --port=8443
            - --cert-file=/tls/tls.crt
            - --key-file=/tls/tls.key
            - --token-file=/token/token
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
          # A request lists every candidate, so a large cluster needs more memory.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: token, mountPath: /token, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: template-name-tls}}
        - {name: token, secret: {secretName: template-name-token}}
---
apiVersion: v1
kind: Service
metadata: {name: template-name}
spec:
  selector: {app.kubernetes.io/name: template-name}
  ports:
    - {name: https, port: 8443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: template-name}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: template-name}
