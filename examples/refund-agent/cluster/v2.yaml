# It gets as many cases right as v1, but the one that it gets wrong is critical.
apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: refund-image-v2}
spec:
  datasets: [refund-requests, refund-questions]
  evaluators: [refund-actions, refund-passages, refund-privacy]
  gates: [refund-release]
  target:
    container: {image: "refund-agent:v2", port: 8080, readyPath: /ready, path: /chat}
  components: {agent: v2}
