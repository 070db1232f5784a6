apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: refunds-v1}
spec:
  datasets: [replies-v1]
  evaluators: [refund-decision, no-card-numbers]
  gates: [release]
  target: {recorded: {}}
  components: {prompt: v1}
---
# It gets as many cases right as v1, but the one that it gets wrong is critical.
apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: refunds-v2}
spec:
  datasets: [replies-v2]
  evaluators: [refund-decision, no-card-numbers]
  gates: [release]
  target: {recorded: {}}
  components: {prompt: v2}
