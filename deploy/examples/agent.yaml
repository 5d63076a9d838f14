# A Fleet whose game sees each player's own address. It needs the chart's agent.enabled.
# The Pod has no sidecar and no privilege, so its namespace can have the Pod Security level restricted.
# That level also wants the container that Agones adds to drop all capabilities. If your release of Agones
# doesn't have it do so, use an admission policy that does, or the level baseline.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    metadata:
      labels:
        gameserver.relay/pool: default
      annotations:
        gameserver.relay/agent: "true"
    spec:
      ports:
        # The other policies use a port on the node, which the level restricted forbids.
        - {name: game, portPolicy: None, protocol: UDP, containerPort: 7777}
      template:
        spec:
          # The security settings are those that the level restricted asks for. The agent needs none of them.
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: game
              image: your-game:1.0
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
