# A Fleet whose servers each get a LoadBalancer Service, with no relay in the path. It needs a pool such as:
#   pools: {default: {dedicated: {allowLabels: [example.com/*]}}}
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
        gameserver.relay/dedicated: "true"
        gameserver.relay/service-labels: '{"example.com/team":"arena"}'
        gameserver.relay/on-address-loss: Deallocate
    spec:
      ports:
        - {name: game, portPolicy: None, protocol: UDP, containerPort: 7777}
      template:
        spec:
          containers:
            - name: game
              image: your-game:1.0
