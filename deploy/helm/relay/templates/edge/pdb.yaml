{{- /* A drain never evicts a DaemonSet's pods. */}}
{{- if and .Values.edge.podDisruptionBudget.enabled (eq .Values.edge.kind "Deployment") }}
{{- include "relay.disruptionBudget" (list . "edge" .Values.edge) }}
{{- end }}
