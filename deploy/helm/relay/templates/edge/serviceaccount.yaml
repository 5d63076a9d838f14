# Edges face the internet, so they have no permissions and no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "relay.metadata" (list . "edge") | nindent 2 }}
automountServiceAccountToken: false
