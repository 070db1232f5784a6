apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: refund-agent, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://example.com/deployments.git
    path: refund-agent # wave 0: Datasets, Evaluators and the Gate; 1: the EvalTask; 2: the Deployment
  destination: {server: "https://kubernetes.default.svc", namespace: refunds}
  syncPolicy:
    automated: {prune: true}
