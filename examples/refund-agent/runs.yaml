apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: refund-agent-v1}
spec:
  datasets: [refund-requests, refund-questions]
  evaluators: [refund-actions, refund-passages, refund-privacy]
  gates: [refund-release]
  target:
    python:
      function: agent.py:answer
      env: [{name: AGENT_VERSION, value: v1}]
  components: {agent: v1}
---
# It gets as many cases right as v1, but the one that it gets wrong is critical.
apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: refund-agent-v2}
spec:
  datasets: [refund-requests, refund-questions]
  evaluators: [refund-actions, refund-passages, refund-privacy]
  gates: [refund-release]
  target:
    python:
      function: agent.py:answer
      env: [{name: AGENT_VERSION, value: v2}]
  components: {agent: v2}
