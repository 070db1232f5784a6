# The pipeline can start runs and read them. A pull request that edits a Gate or Dataset cannot apply it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pull-requests}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pull-requests}
rules:
  - {apiGroups: [evalops.io], resources: [evalruns], verbs: [get, create]}
  - {apiGroups: [evalops.io], resources: [gateresults], verbs: [get, list]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [evalops-reader], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [evalops-reader], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pull-requests}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pull-requests}
subjects: [{kind: ServiceAccount, name: pull-requests}]
