# What the operator needs to enforce EvalPolicies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-operator-policy
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [evalpolicies], verbs: [get, list, watch]}
  - {apiGroups: [evalops.io], resources: [evalpolicies/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalops-operator-policy
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-operator-policy}
subjects:
  - {kind: ServiceAccount, name: evalops, namespace: {{ quote .Release.Namespace }}}
