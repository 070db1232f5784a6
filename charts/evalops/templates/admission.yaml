{{- if .Values.admission.enabled }}
{{- $operator := printf "system:serviceaccount:%s:evalops" .Release.Namespace }}
{{- /* No policy matches DELETE, and each lets finalizers and owners be removed, so garbage collection works. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-verdicts
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [evalops.io], apiVersions: ["*"], operations: [CREATE], resources: [gateresults, promotionlists]}
      - {apiGroups: [evalops.io], apiVersions: ["*"], operations: [UPDATE], resources: ["*/status"]}
  validations:
    - expression: request.userInfo.username == '{{ $operator }}'
      message: only the evalops operator writes GateResults and statuses
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-runner-jobs
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs]}
  matchConditions:
    - name: is-a-runner
      expression: object.spec.template.spec.?serviceAccountName.orValue('') == 'evalops-runner'
    - name: not-the-operator
      expression: request.userInfo.username != '{{ $operator }}'
  validations:
    # Kubernetes itself keeps a Job's containers, volumes and account from changing.
    - expression: request.operation == 'UPDATE' && object.spec.?completions == oldObject.spec.?completions
      message: only the evalops operator makes Jobs that run as evalops-runner
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-runner-pods
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  matchConditions:
    - name: is-a-runner
      expression: object.spec.?serviceAccountName.orValue('') == 'evalops-runner'
  variables:
    - {name: index, expression: "'batch.kubernetes.io/job-completion-index'"}
  validations:
    - expression: >-
        request.operation != 'CREATE' || request.userInfo.username in {{ toJson .Values.admission.jobControllers }}
      message: only the Job controller makes pods that run as evalops-runner
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || (
          object.spec.containers.map(c, c.image) == oldObject.spec.containers.map(c, c.image)
          && object.spec.?initContainers.orValue([]).map(c, c.image)
            == oldObject.spec.?initContainers.orValue([]).map(c, c.image)
          && !has(object.spec.ephemeralContainers)
          && object.metadata.?annotations[?variables.index] == oldObject.metadata.?annotations[?variables.index]
          && object.metadata.?ownerReferences.orValue([]).all(owner,
            oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.uid == owner.uid)))
      message: a runner pod's containers, shard and owner cannot be changed
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-runner-access
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec, pods/attach]}
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [serviceaccounts/token]
        resourceNames: [evalops-runner]
  validations:
    # These requests carry only the pod's name.
    - expression: >-
        request.operation != 'CONNECT' || !request.name.matches('^evalrun-.+-[0-9a-f]{8}-[0-9]+-[a-z0-9]{5}$')
      message: a runner pod holds a token that writes results, so nobody may exec into it or attach to it
      reason: Forbidden
    # The `edit` role could otherwise request a token that is bound to a runner's pod.
    - expression: request.operation != 'CREATE' || 'system:nodes' in request.userInfo.groups
      message: only a kubelet may request a token of evalops-runner
      reason: Forbidden
---
# The operator counts an Approval only if this policy and its binding are older than it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-approvals
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [evalops.io], apiVersions: ["*"], operations: [CREATE], resources: [approvals]}
  validations:
    - expression: object.spec.approver == request.userInfo.username
      messageExpression: "'spec.approver must be your own user name, ' + request.userInfo.username"
      reason: Forbidden
    - expression: object.spec.groups.all(group, group in request.userInfo.groups)
      message: spec.groups must be among your own groups, which `kubectl auth whoami` shows
      reason: Forbidden
{{- range list "approvals" "verdicts" "runner-jobs" "runner-pods" "runner-access" }}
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
