# Headless, so that an edge sees every controller and can try each until the leader answers.
apiVersion: v1
kind: Service
metadata:
  {{- include "relay.metadata" (list . "controller" "xds") | nindent 2 }}
spec:
  clusterIP: None
  # The leader must be found even while its probe fails.
  publishNotReadyAddresses: true
  selector:
    {{- include "relay.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: xds, port: {{ int .Values.xds.port }}, targetPort: xds}
