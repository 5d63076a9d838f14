# Enough of OpenKruiseGame's GameServerSet for one to exist.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameserversets.game.kruise.io
spec:
  group: game.kruise.io
  scope: Namespaced
  names: {kind: GameServerSet, plural: gameserversets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
