{{/* Names are fixed, because a cluster has one operator. */}}
{{- define "evalops.labels" -}}
app.kubernetes.io/name: evalops
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* evalops.controller.settings.Settings */}}
{{- define "evalops.settings" -}}
{{- $_ := required "set runner.image to the image built from runner_image/Dockerfile" .Values.runner.image -}}
store: /var/lib/evalops/store
gatewayUrl: http://evalops.{{ .Release.Namespace }}.svc:8080
gatewayService: {{ .Release.Namespace }}/evalops:gateway
runner: {{ toJson .Values.runner }}
target: {{ toJson .Values.target }}
sandbox: {{ toJson .Values.sandbox }}
workers: {{ toJson .Values.workers }}
logLevel: {{ .Values.operator.logLevel }}
{{- end }}
