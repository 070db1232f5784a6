apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: refund-agent}
spec:
  replicas: 4
  selector:
    matchLabels: {app: refund-agent}
  template:
    metadata:
      labels: {app: refund-agent}
    spec:
      containers:
        - name: agent
          image: &image example.com/refund-agent@sha256:0000000000000000000000000000000000000000000000000000000000000000
  strategy:
    canary:
      steps:
        - analysis: # first, so that no request reaches an image without a verdict
            templates: [{templateName: evalops}]
            args:
              - {name: gate, value: refund-release}
              - {name: image, value: *image}
              - name: namespace
                valueFrom:
                  fieldRef: {fieldPath: metadata.namespace}
        - setWeight: 25
        - pause: {duration: 10m}
