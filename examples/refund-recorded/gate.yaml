apiVersion: evalops.io/v1alpha1
kind: Gate
metadata: {name: release}
spec:
  requires: {evaluators: [refund-decision, no-card-numbers]}
  rules:
    - {name: accuracy, metric: passRate, min: 0.9, minCases: 12}
    - {name: high-risk, metric: failures, where: "case.risk == 'high'", max: 0}
    - {name: speed, metric: latencyP95, max: 3}
