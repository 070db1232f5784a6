# Flagger sends no credential. This lets callers without one ask about this namespace's candidates, and nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: evalops-anonymous-checks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalops-checker}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "evalops:anonymous"}]
