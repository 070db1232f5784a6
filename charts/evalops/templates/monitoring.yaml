{{- define "evalops.monitoringLabels" -}}
{{ include "evalops.labels" . }}
{{- range $name, $value := .Values.monitoring.labels }}
{{ quote $name }}: {{ quote $value }}
{{- end }}
{{- end }}
{{- if and .Values.monitoring.serviceMonitor (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: evalops
  labels: {{- include "evalops.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "evalops.labels" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: 30s}
{{- end }}
{{- if and .Values.monitoring.rules (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
{{- range $name, $file := dict "evalops" "alerts.yaml" "evalops-monitors" "monitor-alerts.yaml" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- include "evalops.monitoringLabels" $ | nindent 4 }}
spec: {{- $.Files.Get (print "files/" $file) | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: evalops-dashboard
  labels:
    {{- include "evalops.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  evalops.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
