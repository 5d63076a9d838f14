{{- if include "relay.agent.enabled" . -}}
# This account has no permissions. It lets an admission policy allow the agents what it refuses the edges.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "relay.metadata" (list . "agent") | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
