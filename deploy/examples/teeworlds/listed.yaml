# A server that appears in the game's own server list. It needs the values in listed-values.yaml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: teeworlds-listed
spec:
  replicas: 1
  serviceName: teeworlds-listed
  selector:
    matchLabels: {app: teeworlds-listed}
  template:
    metadata:
      labels:
        app: teeworlds-listed
        gameserver.relay/pool: default
      annotations:
        gameserver.relay/agent: "true"
        # The server tells the master its own port number, so that must be the public one.
        gameserver.relay/same-port: "true"
    spec:
      automountServiceAccountToken: false
      containers:
        - name: game
          image: your-registry/teeworlds:0.7
          command: [/srv/start-listed]
          ports:
            # This asks for one UDP port. With same-port, the number isn't used.
            - {name: game, containerPort: 8303, protocol: UDP}
          volumeMounts:
            - {name: relay, mountPath: /etc/relay}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: relay
          downwardAPI:
            items:
              - {path: endpoint, fieldRef: {fieldPath: "metadata.annotations['gameserver.relay/endpoint']"}}
              - {path: ready, fieldRef: {fieldPath: "metadata.labels['gameserver.relay/ready']"}}
