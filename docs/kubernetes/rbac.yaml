# The least that Drover needs, in one namespace. Put your own user or group under "subjects".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: drover, namespace: drover }
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: ['']
    resources: [pods/exec]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: drover, namespace: drover }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers }
