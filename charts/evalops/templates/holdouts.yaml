# What the gateway lets a namespace's holdout reader do. The resources exist only in RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-evidence-holdout-reader
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [evidence, holdouts], verbs: [get]}
---
# For people. It is aggregated to no other role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-holdout-reader
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [evidence, holdouts], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [evalops-holdout-reader], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [evalops-holdout-reader], verbs: [create]}
{{- if .Values.admission.enabled }}
---
# `edit` may request any ServiceAccount's token, run a pod as it or impersonate it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-holdouts
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [serviceaccounts/token]
        resourceNames: [evalops-holdout-reader]
  validations:
    - expression: >-
        !request.userInfo.username.endsWith(':evalops-holdout-reader')
        && authorizer.group('evalops.io').resource('holdouts').namespace(request.namespace).check('get').allowed()
      message: only someone who may get holdouts.evalops.io may request a token of evalops-holdout-reader
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: evalops-holdouts
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  policyName: evalops-holdouts
  validationActions: [Deny]
{{- end }}
