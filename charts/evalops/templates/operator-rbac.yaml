{{- /* What the operator may do in each namespace that it serves. */}}
{{- define "evalops.rules.served" }}
{{- $kinds := list "providers" "evalpolicies" "datasets" "evaluators" "gates" "evalruns" "evaltasks" "gateresults" "approvals" "reviews" "promotionlists" }}
- {apiGroups: [evalops.io], resources: {{ toJson $kinds }}, verbs: [get, list, watch]}
- {apiGroups: [evalops.io], resources: [{{ join "/status, " $kinds }}/status], verbs: [update]}
- {apiGroups: [evalops.io], resources: [evalruns], verbs: [create, patch, delete]} # of tasks and calibrations
- {apiGroups: [evalops.io], resources: [gateresults], verbs: [create, delete]}
- {apiGroups: [evalops.io], resources: [promotionlists], verbs: [create]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [create, list]}
- {apiGroups: [""], resources: [limitranges], verbs: [list]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]} # its age tells a restore from a rerun
- {apiGroups: [""], resources: [services], verbs: [get]} # a Provider's says which pods its runs may reach
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create, update]}
- {apiGroups: [apps], resources: [deployments], verbs: [get]} # Flagger's webhooks name no image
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
{{- end }}

{{- /* What has no namespace. */}}
{{- define "evalops.rules.cluster" }}
# The gateway asks who is calling, and what they may do.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
# A name in an object is believed only if its policy stood when the object was made.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [evalops-approvals, evalops-reviews, evalops-creators]
  verbs: [get]
# The cluster's own addresses, which stay closed to runs even where they are public ones.
- {apiGroups: [""], resources: [nodes], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
{{- end }}

{{- define "evalops.grant" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "evalops.labels" .root | nindent 4 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "evalops.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: evalops, namespace: {{ quote .root.Release.Namespace }}}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: evalops
  labels: {{- include "evalops.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.operator.serviceAccountAnnotations }}
{{- $served := include "evalops.rules.served" . }}
{{- $cluster := include "evalops.rules.cluster" . }}
{{- $apiServer := "\n- {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}" }}
{{- $gateway := "- {apiGroups: [''], resources: [services], resourceNames: [evalops], verbs: [get]}" }}
{{- if .Values.namespaces }}
{{- include "evalops.grant" (dict "root" . "kind" "ClusterRole" "name" "evalops-operator" "rules" $cluster) }}
{{- include "evalops.grant" (dict "root" . "kind" "Role" "name" "evalops-api-address" "namespace" "default" "rules" $apiServer) }}
{{- include "evalops.grant" (dict "root" . "kind" "Role" "name" "evalops-own-address" "namespace" .Release.Namespace "rules" $gateway) }}
{{- range .Values.namespaces }}
{{- include "evalops.grant" (dict "root" $ "kind" "Role" "name" "evalops-operator" "namespace" . "rules" $served) }}
{{- end }}
{{- else }}
{{- include "evalops.grant" (dict "root" . "kind" "ClusterRole" "name" "evalops-operator" "rules" (print $served $cluster $apiServer)) }}
{{- end }}
