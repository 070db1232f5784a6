apiVersion: evalops.io/v1alpha1
kind: Dataset
metadata: {name: refund-traffic}
spec:
  purpose: production
  source:
    traces: {window: 1h, where: "case.metadata.service == 'refund-agent'"}
---
apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: refund-window}
spec:
  description: No return within 30 days is refused as late. It needs no expected answer, so it can judge production.
  checks:
    - type: cel
      value: >-
        !output.contains('too late') ||
        trace.toolCalls.exists(call, call.name == 'get_order' && call.result.days > 30)
---
apiVersion: evalops.io/v1alpha1
kind: Gate
metadata: {name: refund-health}
spec:
  rules:
    - {name: policy, metric: passRate, min: 0.99}
    - {name: speed, metric: latencyP95, max: 5}
---
apiVersion: evalops.io/v1alpha1
kind: EvalTask
metadata: {name: refund-monitor}
spec:
  schedule: "*/10 * * * *"
  template:
    spec:
      datasets: [refund-traffic]
      evaluators: [refund-window, refund-privacy]
      gates: [refund-health]
      target: {recorded: {}}
