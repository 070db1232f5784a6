apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: evalops}
spec:
  args:
    - name: gate
    - name: image
    - name: namespace
    - name: token
      valueFrom:
        secretKeyRef: {name: evalops-checker, key: token}
  metrics:
    - name: verdict
      count: 1
      interval: 15s
      # Anything but a yes is not 2xx, which Rollouts counts as an error and asks again.
      consecutiveErrorLimit: 120
      successCondition: result == true
      provider:
        web:
          method: POST
          url: "http://evalops.evalops-system.svc:8080/v1/namespaces/{{args.namespace}}/checks"
          headers:
            - {key: Authorization, value: "Bearer {{args.token}}"}
            - {key: Content-Type, value: application/json}
          body: '{"gate": "{{args.gate}}", "image": "{{args.image}}"}'
          jsonPath: "{$.allowed}"
