# Tasks, approvals and promotion checks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-operator-promotion
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [evaltasks, approvals, promotionlists], verbs: [get, list, watch]}
  - {apiGroups: [evalops.io], resources: [evaltasks/status, approvals/status, promotionlists/status], verbs: [update]}
  - {apiGroups: [evalops.io], resources: [promotionlists], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]} # Flagger's webhooks name no image
  # An Approval counts only if this policy stood when it was made.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [evalops-approvals]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalops-operator-promotion
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-operator-promotion}
subjects:
  - {kind: ServiceAccount, name: evalops, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-view-promotion
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [evalops.io], resources: [evaltasks, approvals, promotionlists], verbs: [get, list, watch]}
---
# Not Approvals: those who ship a candidate do not approve it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-edit-promotion
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [evalops.io], resources: [evaltasks], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-approver
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [approvals], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [evalops.io], resources: [gates, evalruns, gateresults], verbs: [get, list, watch]}
---
# Lets a promotion tool ask the gateway, and nothing else. The resource exists only in RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-checker
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [checks], verbs: [get]}
