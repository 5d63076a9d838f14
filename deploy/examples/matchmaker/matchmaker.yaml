# The matchmaker of main.go, for the Fleet in ../fleet.yaml. Apply it in that Fleet's namespace, with your image.
# It needs a pool such as `pools: {default: {ports: 7777, tickets: true}}`, and its namespace's keys:
#
#   relay ticket key --for games --namespace relay > keys
#   kubectl --namespace games create secret generic ticket-key --from-file=keys
apiVersion: v1
kind: ServiceAccount
metadata:
  name: matchmaker
---
# Signing a ticket takes no permission, so this is all that it may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: matchmaker
rules:
  - apiGroups: [allocation.agones.dev]
    resources: [gameserverallocations]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: matchmaker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: matchmaker}
subjects:
  - {kind: ServiceAccount, name: matchmaker}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: matchmaker
spec:
  selector:
    matchLabels: {app: matchmaker}
  template:
    metadata:
      labels: {app: matchmaker}
    spec:
      serviceAccountName: matchmaker
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: matchmaker
          image: your-registry/matchmaker:1.0
          # It signs for anyone who asks, so it listens only on loopback, which kubectl port-forward reaches.
          args: [--fleet=arena, --key-file=/etc/matchmaker/keys, "--listen=localhost:8080"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/matchmaker, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: ticket-key}
