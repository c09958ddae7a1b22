# What in_pods needs once it is deployed. Apply it in the namespace of the server.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pod-launcher}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pod-launcher}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, patch, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]} # to fetch an XCom
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pod-launcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-launcher}
subjects: [{kind: ServiceAccount, name: pod-launcher}]
