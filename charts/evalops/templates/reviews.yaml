{{- if .Values.admission.enabled }}
# The operator believes a reviewer's or creator's name only if its policy and binding are older than the object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-reviews
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [evalops.io], apiVersions: ["*"], operations: [CREATE], resources: [reviews]}
  validations:
    - expression: object.spec.reviewer == request.userInfo.username
      messageExpression: "'spec.reviewer must be your own user name, ' + request.userInfo.username"
      reason: Forbidden
    - expression: object.spec.?groups.orValue([]).all(group, group in request.userInfo.groups)
      message: spec.groups must be among your own groups, which `kubectl auth whoami` shows
      reason: Forbidden
    # Every reviewer may request a token of evalops-reader, and would have a second vote as that account.
    - expression: "!request.userInfo.username.matches('^system:serviceaccount:[^:]+:evalops-(reader|writer|runner|holdout-reader)$')"
      message: the accounts of evalops itself review nothing
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-creators
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [evalops.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [providers, datasets, evaluators, gates, evalruns, evaltasks]
  variables:
    - {name: named, expression: "object.metadata.?annotations[?'evalops.io/created-by'].orValue('')"}
  validations:
    # Someone who may impersonate users, as a restore from a backup may, could have used the name anyway.
    - expression: >-
        variables.named == '' || variables.named == (request.operation == 'CREATE' ? request.userInfo.username
          : oldObject.metadata.?annotations[?'evalops.io/created-by'].orValue(''))
        || authorizer.group('').resource('users').check('impersonate').allowed()
      message: the annotation evalops.io/created-by names the user who created the object; remove it
      reason: Forbidden
{{- range list "reviews" "creators" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: evalops-{{ . }}
  labels: {{- include "evalops.labels" $ | nindent 4 }}
spec:
  policyName: evalops-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
