# Lets an application or a Collector export traces to a namespace, and nothing else. The resource exists only in RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalops-trace-sender
  labels: {{- include "evalops.labels" . | nindent 4 }}
rules:
  - {apiGroups: [evalops.io], resources: [traces], verbs: [create]}
