{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "relay.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "relay.labels" (list . "metrics") | fromYaml | merge (deepCopy (.Values.podMonitor.labels | default dict)) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- omit (include "relay.selector" (list . "metrics") | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
  podTargetLabels: [app.kubernetes.io/component]
  podMetricsEndpoints:
    # Edges on the host network declare no such port, and are left out.
    - port: admin
      path: /metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
