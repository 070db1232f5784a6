# With examples/refund-agent/evaluation.yaml. Set the image here and in deployment.yaml in one commit.
apiVersion: evalops.io/v1alpha1
kind: EvalTask
metadata:
  name: refund-agent
  annotations: {argocd.argoproj.io/sync-wave: "1"}
spec:
  template:
    metadata:
      labels: {branch: main}
    spec:
      datasets: [refund-requests, refund-questions]
      evaluators: [refund-actions, refund-passages, refund-privacy]
      gates: [refund-release]
      target:
        container:
          image: example.com/refund-agent@sha256:0000000000000000000000000000000000000000000000000000000000000000
          port: 8080
          readyPath: /ready
          path: /chat
