# Pods that share port 443, each under a host name of its own. It needs wildcard DNS, and the chart's values:
#   sources: {pods: true}
#   edge: {lowestPort: 443}
#   pools: {default: {ports: 443, nameTemplate: "{name}.{namespace}.play.example.com"}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: table
spec:
  replicas: 2
  serviceName: table
  selector:
    matchLabels: {app: table}
  template:
    metadata:
      labels:
        app: table
        gameserver.relay/pool: default
    spec:
      containers:
        - name: game
          image: your-game:1.0
          ports:
            # TLS is passed through, so the game has the certificate.
            - {name: game, containerPort: 7777}
