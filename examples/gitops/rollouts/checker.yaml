apiVersion: v1
kind: ServiceAccount
metadata: {name: evalops-checker}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: evalops-checker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-checker}
subjects: [{kind: ServiceAccount, name: evalops-checker}]
