# Just enough of a GameServer for tests. As in Agones, status is no subresource,
# and its lists are atomic and may be null.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameservers.agones.dev
spec:
  group: agones.dev
  scope: Namespaced
  names: {kind: GameServer, plural: gameservers, singular: gameserver, shortNames: [gs]}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                addresses:
                  type: array
                  nullable: true
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
