apiVersion: v1
kind: ServiceAccount
metadata:
  name: evalops
  labels: {{- include "evalops.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.operator.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-operator
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - apiGroups: [evalops.io]
    resources: [providers, datasets, evaluators, gates, evalruns, gateresults]
    verbs: [get, list, watch]
  - apiGroups: [evalops.io]
    resources: [providers/status, datasets/status, evaluators/status, gates/status, evalruns/status, gateresults/status]
    verbs: [update]
  - {apiGroups: [evalops.io], resources: [evalruns], verbs: [create, patch, delete]} # of tasks and calibrations
  - {apiGroups: [evalops.io], resources: [gateresults], verbs: [create, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
  # Each namespace's accounts. RBAC cannot narrow `create` to names.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [evalops-runner, evalops-reader, evalops-writer, evalops-holdout-reader]
    verbs: [get, patch]
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [evalops-evidence-reader, evalops-evidence-writer, evalops-evidence-holdout-reader]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [evalops-evidence-reader, evalops-evidence-writer, evalops-evidence-holdout-reader]
    verbs: [bind]
  # The gateway asks who is calling, and what they may do.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalops-operator
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-operator}
subjects:
  - {kind: ServiceAccount, name: evalops, namespace: {{ quote .Release.Namespace }}}
