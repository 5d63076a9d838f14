apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "relay.metadata" (list . "controller") | nindent 2 }}
data:
  relay.yaml: |
    {{- include "relay.config" . | nindent 4 }}
