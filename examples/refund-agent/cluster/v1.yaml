apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: refund-image-v1}
spec:
  datasets: [refund-requests, refund-questions]
  evaluators: [refund-actions, refund-passages, refund-privacy]
  gates: [refund-release]
  target:
    container: {image: "refund-agent:v1", port: 8080, readyPath: /ready, path: /chat}
  components: {agent: v1}
