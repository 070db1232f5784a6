# Only the run: the Datasets, Evaluators and Gate are those that the main branch put in the namespace.
apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {generateName: pull-request-}
spec:
  datasets: [refund-requests, refund-questions]
  evaluators: [refund-actions, refund-passages, refund-privacy]
  gates: [refund-release]
  baseline: {selector: {branch: main}}
  target:
    container: {image: set-by-the-pipeline, port: 8080, readyPath: /ready, path: /chat}
  execution: {stopWhenBlocked: true}
