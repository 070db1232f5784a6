apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-operator-reviews
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [reviews], verbs: [get, list, watch]}
  - {apiGroups: [evalops.io], resources: [reviews/status], verbs: [update]}
  # A name is believed only if its policy stood when the object was made.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [evalops-reviews, evalops-creators]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalops-operator-reviews
  labels: {{- include "evalops.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-operator-reviews}
subjects:
  - {kind: ServiceAccount, name: evalops, namespace: {{ quote .Release.Namespace }}}
---
# No role of ours reads Reviews, and this one is aggregated to none: that is what keeps a review blind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-reviewer
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [reviews], verbs: [create]}
  - {apiGroups: [evalops.io], resources: [evalruns, gateresults], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [evalops-reader], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [evalops-reader], verbs: [create]}
