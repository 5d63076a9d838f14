apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 1
  template:
    metadata:
      labels:
        gameserver.relay/pool: e2e
      annotations: {}
    spec:
      ports:
        - {name: udp, portPolicy: None, protocol: UDP, containerPort: 7777}
        - {name: tcp, portPolicy: None, protocol: TCP, containerPort: 7777}
        - {name: websocket, portPolicy: None, protocol: TCP, containerPort: 8081}
        - {name: udp-echo, portPolicy: None, protocol: UDP, containerPort: 7778}
        - {name: tcp-echo, portPolicy: None, protocol: TCP, containerPort: 7778}
        - {name: closed, portPolicy: None, protocol: TCP, containerPort: 7779}
      # The whole cluster shares the machine's processors, so a server may be slow to start.
      health: {initialDelaySeconds: 60, periodSeconds: 20}
      template:
        spec:
          # The test looks into the Pods from this node, and cuts off another.
          nodeSelector: {kubernetes.io/hostname: node}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: game
              image: your-game:1.0
              resources:
                requests: {cpu: 30m}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
