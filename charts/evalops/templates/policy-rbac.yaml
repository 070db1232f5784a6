# What the operator needs to enforce EvalPolicies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-operator-policy
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [evalpolicies], verbs: [get, list, watch]}
  - {apiGroups: [evalops.io], resources: [evalpolicies/status], verbs: [update]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create, update]}
  # A Provider's Service says which pods its runs may reach.
  - {apiGroups: [""], resources: [services], verbs: [get]}
  # The cluster's own addresses, which stay closed even where they are public ones.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalops-operator-policy
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-operator-policy}
subjects:
  - {kind: ServiceAccount, name: evalops, namespace: {{ quote .Release.Namespace }}}
