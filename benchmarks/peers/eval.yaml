apiVersion: evalops.io/v1alpha1
kind: Provider
metadata: {name: llm}
spec: {protocol: openai, url: "http://127.0.0.1:8000/v1"}
---
apiVersion: evalops.io/v1alpha1
kind: Dataset
metadata: {name: cases}
spec:
  source: {file: cases.jsonl}
---
apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: three-checks}
spec:
  checks:
    - {type: contains, value: refund}
    - {type: regex, value: '"amount": \d+'}
    - {type: json}
---
apiVersion: evalops.io/v1alpha1
kind: Gate
metadata: {name: release}
spec:
  rules:
    - {name: all-pass, metric: passRate, min: 1}
---
apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: bench}
spec:
  datasets: [cases]
  evaluators: [three-checks]
  gates: [release]
  target:
    model: {provider: llm, name: small}
  execution: {shards: 1}
