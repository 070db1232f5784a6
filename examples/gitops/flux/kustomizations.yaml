# Flux checks health after it applies, so the evaluation and the release are two Kustomizations.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: refund-agent-evaluation, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./refund-agent/evaluation # the Datasets, Evaluators, Gate and EvalTask
  targetNamespace: refunds
  interval: 10m
  retryInterval: 1m
  timeout: 30m # longer than a run takes
  prune: true
  wait: true # for the Gate and Datasets too, so that an edit of one alone is judged
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: refund-agent, namespace: flux-system}
spec:
  # The same source: only then does dependsOn wait for the same revision.
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./refund-agent/release
  targetNamespace: refunds
  dependsOn: [{name: refund-agent-evaluation}]
  interval: 10m
  prune: true
  healthChecks:
    - {apiVersion: apps/v1, kind: Deployment, name: refund-agent, namespace: refunds}
