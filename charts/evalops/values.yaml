# docs/cluster.md explains these values. Only the two images are required.
operator:
  image: ""
  imagePullPolicy: IfNotPresent
  imagePullSecrets: []
  logLevel: info
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    # Room for every worker at its bound, so that none of them can get the operator killed.
    limits: {memory: 5Gi}
  nodeSelector: {}
  tolerations: []
  serviceAccountAnnotations: {}

# The namespaces to serve, which must exist. By default, all.
namespaces: []

gateway:
  requestsPerSecond: 500 # of each runner pod or ServiceAccount
  strangersPerSecond: 10 # requests from one address that have no token, or a token that is refused
  tls:
    existingSecret: "" # with tls.crt, tls.key and ca.crt, for evalops.NAMESPACE.svc

# How often an EvalPolicy's retention is applied.
retention:
  interval: 1h

# A ServiceMonitor and a PrometheusRule are made only where their CRDs exist.
monitoring:
  serviceMonitor: true
  rules: true
  dashboard: true
  labels: {} # for your Prometheus's selectors

workers:
  count: 4
  memory: 1Gi
  timeout: 15m

runner:
  image: ""
  imagePullPolicy: IfNotPresent
  imagePullSecrets: [] # of every Job, so each must exist in the tenants' namespaces
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: "2", memory: 1Gi}
  tmpSize: 2Gi
  keepJobSeconds: 3600

# A container or python target, beside each runner.
target:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "2", memory: 2Gi}
  tmpSize: 1Gi

# Its limits follow from jobs: a core, 640Mi of memory and 128Mi of disk for each.
sandbox:
  jobs: 2
  requests: {cpu: 50m, memory: 64Mi}

# The Job that fetches a Dataset's url or object.
fetch:
  deadline: 15m

store:
  size: 20Gi
  storageClassName: ""
  existingClaim: ""
  # With a url, such as s3://bucket/prefix, evidence goes there and no volume is claimed.
  s3:
    url: ""
    endpoint: ""
    region: ""
    existingSecret: "" # with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or use operator.serviceAccountAnnotations

# Has the cluster refuse a labelled Deployment whose image has no Ready verdict. See docs/gitops.md.
promotionPolicy:
  enabled: false

admission:
  enabled: true
  # Who creates the pods of Jobs: the second is for a controller manager without --use-service-account-credentials.
  jobControllers:
    - system:serviceaccount:kube-system:job-controller
    - system:kube-controller-manager
