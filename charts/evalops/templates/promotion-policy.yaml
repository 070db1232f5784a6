{{- if .Values.promotionPolicy.enabled }}
{{- if not .Values.admission.enabled }}
{{- fail "promotionPolicy.enabled needs admission.enabled, which keeps verdicts from being forged" }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalops-promotion
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  paramKind: {apiVersion: evalops.io/v1alpha1, kind: PromotionList}
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}
    objectSelector: # matches the old object too
      matchExpressions: [{key: evalops.io/gate, operator: Exists}]
  variables:
    # Each of these lists has an item for the object and, in an update, a second for the old object.
    - name: objects
      expression: "oldObject == null ? [object] : [object, oldObject]"
    - name: gates
      expression: variables.objects.map(o, o.metadata.?labels[?'evalops.io/gate'].orValue(''))
    - name: scopes
      expression: variables.objects.map(o, o.metadata.?labels[?'evalops.io/scope'].orValue(''))
    - name: images
      expression: >-
        variables.objects.map(o, (o.spec.template.spec.containers + o.spec.template.spec.?initContainers.orValue([]))
          .filter(c, !(c.name in o.metadata.?annotations[?'evalops.io/unevaluated'].orValue('').split(',')))
          .map(c, c.image))
    # Taking the label off in the same update brings no image in.
    - name: gate
      expression: "variables.gates[0] != '' || oldObject == null ? variables.gates[0] : variables.gates[1]"
    # What is there already is not judged again, so scaling and restarts outlast a verdict.
    - name: admitted
      expression: >-
        oldObject != null && variables.gates[1] == variables.gate && variables.scopes[1] == variables.scopes[0]
          ? variables.images[1] : []
    # A policy has no clock, but the API server has just stamped the writer's entry in managedFields.
    - name: stamps
      expression: >-
        oldObject == null ? [object.metadata.creationTimestamp]
          : object.metadata.?managedFields.orValue([]).filter(entry, has(entry.time)).map(entry, entry.time)
    - name: promotable
      expression: >-
        params.?status.?images.orValue([]).filter(each, each.gate == variables.gate
          && each.?scope.orValue(variables.scopes[0]) == variables.scopes[0]
          && (!has(each.expiresAt) || (size(variables.stamps) > 0
            && variables.stamps.all(stamp, timestamp(stamp) < timestamp(each.expiresAt)))))
    - name: refused
      expression: >-
        variables.images[0].filter(image, !(image in variables.admitted)
          && !variables.promotable.exists(each, image.endsWith('@' + each.digest)))
  validations:
    - expression: size(variables.images[0]) > 0
      message: evalops.io/unevaluated names every container; at least one must have a verdict
      reason: Forbidden
    - expression: size(variables.refused) == 0
      messageExpression: >-
        'image ' + variables.refused[0] + (variables.refused[0].contains('@')
          ? ' has no Ready verdict under gate ' + variables.gate + '; evalops check says why'
          : ' must be named by digest, since a tag can move after it was judged')
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: evalops-promotion
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  policyName: evalops-promotion
  validationActions: [Deny]
  # The list of the Deployment's own namespace. The operator makes it once an image has passed there.
  paramRef: {name: evalops, parameterNotFoundAction: Deny}
{{- end }}
