# Teeworlds doesn't speak to Agones, so these are plain Pods, and need the chart's sources.pods.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: teeworlds
spec:
  replicas: 2
  serviceName: teeworlds
  selector:
    matchLabels: {app: teeworlds}
  template:
    metadata:
      labels:
        app: teeworlds
        gameserver.relay/pool: default
      annotations:
        # Players keep a server among their favourites, so it keeps its port.
        gameserver.relay/fixed: "true"
    spec:
      automountServiceAccountToken: false
      containers:
        - name: game
          image: your-registry/teeworlds:0.7
          ports:
            - {name: game, containerPort: 8303, protocol: UDP}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
