apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-view
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [evalops.io]
    resources: [providers, datasets, evaluators, gates, evalruns, gateresults]
    verbs: [get, list, watch]
---
# Not Providers, which name Secrets, nor GateResults or statuses.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-edit
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [evalops.io]
    resources: [datasets, evaluators, gates, evalruns]
    verbs: [create, update, patch, delete, deletecollection]
{{- range $account, $rule := dict "reader" "resources: [evidence], verbs: [get]" "writer" "resources: [uploads], verbs: [create]" }}
---
# What the gateway lets a namespace's {{ $account }} account do. The resource exists only in RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-evidence-{{ $account }}
  labels: {{- include "evalops.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], {{ $rule }}}
---
# For people without `edit`: lets the CLI act as that account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-{{ $account }}
  labels: {{- include "evalops.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [evalops-{{ $account }}], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [evalops-{{ $account }}], verbs: [create]}
{{- end }}
---
# Anyone may knock: the gateway checks each request's own token.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: evalops-gateway
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["evalops:gateway"], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: evalops-gateway
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evalops-gateway}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
