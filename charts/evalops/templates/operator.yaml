apiVersion: apps/v1
kind: Deployment
metadata:
  name: evalops
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  # Two operators would each keep a ledger of the same run.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "evalops.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "evalops.labels" . | nindent 8 }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      serviceAccountName: evalops
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      imagePullSecrets: {{ toJson .Values.operator.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.operator.nodeSelector }}
      tolerations: {{ toJson .Values.operator.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ required "set operator.image to the image built from operator/Dockerfile" .Values.operator.image | quote }}
          imagePullPolicy: {{ .Values.operator.imagePullPolicy }}
          env:
            - name: EVALOPS_SETTINGS
              value: {{ include "evalops.settings" . | fromYaml | toJson | quote }}
            # Each thread would otherwise keep a heap of its own.
            - {name: MALLOC_ARENA_MAX, value: "2"}
            {{- with .Values.store.s3.endpoint }}
            - {name: AWS_ENDPOINT_URL_S3, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.store.s3.region }}
            - {name: AWS_DEFAULT_REGION, value: {{ quote . }}}
            {{- end }}
          {{- with .Values.store.s3.existingSecret }}
            # A Secret that lacks a key must not let the node's own identity stand in.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: gateway, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.operator.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if not .Values.store.s3.url }}
            - {name: store, mountPath: /var/lib/evalops}
            {{- end }}
            {{- if .Values.gateway.tls.existingSecret }}
            - {name: tls, mountPath: /etc/evalops/tls, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        {{- if not .Values.store.s3.url }}
        - name: store
          persistentVolumeClaim: {claimName: {{ .Values.store.existingClaim | default "evalops-store" | quote }}}
        {{- end }}
        {{- with .Values.gateway.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}, {key: ca.crt, path: ca.crt}]
        {{- end }}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: evalops
  labels: {{- include "evalops.labels" . | nindent 4 }}
spec:
  selector: {{- include "evalops.labels" . | nindent 4 }}
  ports:
    - {name: gateway, port: 8080, targetPort: gateway}
    - {name: metrics, port: 9090, targetPort: metrics}
{{- if not (or .Values.store.existingClaim .Values.store.s3.url) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evalops-store
  labels: {{- include "evalops.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.store.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.store.size }}}
{{- end }}
