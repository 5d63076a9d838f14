{{- if .Values.controller.podDisruptionBudget.enabled }}
{{- include "relay.disruptionBudget" (list . "controller" .Values.controller) }}
{{- end }}
