apiVersion: apps/v1
kind: Deployment
metadata:
  name: refund-agent
  labels: {evalops.io/gate: refund-release} # for the promotion policy
  annotations: {argocd.argoproj.io/sync-wave: "2"}
spec:
  selector:
    matchLabels: {app: refund-agent}
  template:
    metadata:
      labels: {app: refund-agent}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: example.com/refund-agent@sha256:0000000000000000000000000000000000000000000000000000000000000000
          ports: [{containerPort: 8080}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
