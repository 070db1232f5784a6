{{- /* No role reads Reviews, which is what keeps a review blind. */}}
{{- define "evalops.rules.view" -}}
- apiGroups: [evalops.io]
  resources: [providers, evalpolicies, datasets, evaluators, gates, evalruns, evaltasks, gateresults, approvals, promotionlists]
  verbs: [get, list, watch]
{{- end }}
{{- /* Lets the CLI act as the namespace's reader or writer. */}}
{{- define "evalops.rules.account" -}}
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: [evalops-{{ . }}], verbs: [get]}
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [evalops-{{ . }}], verbs: [create]}
{{- end -}}
# Objects and statuses, but no evidence.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-viewer
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- include "evalops.rules.view" . | nindent 2 }}
---
# Not Providers or EvalPolicies, which name Secrets, nor Approvals or Reviews of its own candidates.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-author
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  {{- include "evalops.rules.view" . | nindent 2 }}
  {{- include "evalops.rules.account" "reader" | nindent 2 }}
  {{- include "evalops.rules.account" "writer" | nindent 2 }}
  - {apiGroups: [evalops.io], resources: [datasets, evaluators, gates, evalruns, evaltasks], verbs: [create, update, patch, delete, deletecollection]}
---
# This role and the next two are aggregated to none, so a namespace's admin can neither use nor grant them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-approver
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  {{- include "evalops.rules.view" . | nindent 2 }}
  {{- include "evalops.rules.account" "reader" | nindent 2 }}
  - {apiGroups: [evalops.io], resources: [approvals], verbs: [create, delete]}
---
# Labels cases.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-reviewer
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  {{- include "evalops.rules.view" . | nindent 2 }}
  {{- include "evalops.rules.account" "reader" | nindent 2 }}
  - {apiGroups: [evalops.io], resources: [reviews], verbs: [create]}
---
# A Provider can send any Secret of its namespace to any address.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-platform
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  {{- include "evalops.rules.view" . | nindent 2 }}
  - {apiGroups: [evalops.io], resources: [providers, evalpolicies], verbs: [create, update, patch, delete, deletecollection]}
---
# Lets a promotion tool ask the gateway, and nothing else. The resource exists only in RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-checker
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [checks], verbs: [get]}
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
  {{- include "evalops.rules.account" $account | nindent 2 }}
{{- end }}
---
# Anyone may knock: the gateway checks each request's own token.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: evalops-gateway
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: [{{ include "evalops.proxied" . | quote }}], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: evalops-gateway
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evalops-gateway}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
