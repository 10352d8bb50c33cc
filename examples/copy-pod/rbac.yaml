# The webhook's own account. Repeat the Role and its binding in each namespace that it serves.
apiVersion: v1
kind: ServiceAccount
metadata: {name: copy-pod, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: copy-pod, namespace: default}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: copy-pod, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: copy-pod}
subjects:
  - {kind: ServiceAccount, name: copy-pod, namespace: default}
