{{/* Names are fixed, because a cluster has one operator. */}}
{{- define "evalops.labels" -}}
app.kubernetes.io/name: evalops
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The gateway, as the API server's service proxy names it. */}}
{{- define "evalops.proxied" -}}
{{ if .Values.gateway.tls.existingSecret }}https:{{ end }}evalops:gateway
{{- end }}

{{/* evalops.controller.settings.Settings */}}
{{- define "evalops.settings" -}}
{{- $_ := required "set runner.image to the image built from runner_image/Dockerfile" .Values.runner.image -}}
{{- if and .Values.store.s3.url (not (hasPrefix "s3://" .Values.store.s3.url)) }}
{{- fail "store.s3.url is like s3://bucket/prefix; the server's address goes in store.s3.endpoint" }}
{{- end -}}
store: {{ .Values.store.s3.url | default "/var/lib/evalops/store" | quote }}
gatewayUrl: http{{ if .Values.gateway.tls.existingSecret }}s{{ end }}://evalops.{{ .Release.Namespace }}.svc:8080
gatewayService: {{ .Release.Namespace }}/{{ include "evalops.proxied" . }}
gateway:
  requestsPerSecond: {{ int .Values.gateway.requestsPerSecond }}
  strangersPerSecond: {{ int .Values.gateway.strangersPerSecond }}
  tlsFolder: {{ if .Values.gateway.tls.existingSecret }}/etc/evalops/tls{{ end }}
namespaces: {{ toJson .Values.namespaces }}
retention: {{ toJson .Values.retention }}
runner: {{ toJson .Values.runner }}
target: {{ toJson .Values.target }}
sandbox: {{ toJson .Values.sandbox }}
fetch: {{ toJson (dict "deadline" .Values.fetch.deadline "s3Image" .Values.operator.image) }}
workers: {{ toJson .Values.workers }}
logLevel: {{ .Values.operator.logLevel }}
{{- end }}
