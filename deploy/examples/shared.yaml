# One public port, balanced over stateless Pods. It needs the chart's sources.pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: matchmaker
spec:
  replicas: 3
  selector:
    matchLabels: {app: matchmaker}
  template:
    metadata:
      labels:
        app: matchmaker
        gameserver.relay/pool: default
      annotations:
        gameserver.relay/shared: matchmaker
        gameserver.relay/balance: least-sessions
        gameserver.relay/max-connection-age: 10m
    spec:
      containers:
        - name: matchmaker
          image: your-game:1.0
          ports:
            - {name: grpc, containerPort: 7777}
          readinessProbe:
            tcpSocket: {port: grpc}
