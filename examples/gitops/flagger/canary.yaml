apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: refund-agent, namespace: refunds}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: refund-agent}
  service: {port: 8080}
  analysis:
    interval: 1m
    threshold: 5
    stepWeight: 10
    maxWeight: 50
    webhooks:
      - name: verdict-before-traffic
        type: confirm-rollout
        url: http://evalops.evalops-system.svc:8080/v1/namespaces/refunds/checks/flagger
        metadata: {gate: refund-release}
      - name: verdict-before-promotion
        type: confirm-promotion
        url: http://evalops.evalops-system.svc:8080/v1/namespaces/refunds/checks/flagger
        metadata: {gate: refund-release}
      # Here a 2xx means "roll back", so it has a URL of its own.
      - name: verdict-against
        type: rollback
        url: http://evalops.evalops-system.svc:8080/v1/namespaces/refunds/checks/flagger/rollback
        metadata: {gate: refund-release}
