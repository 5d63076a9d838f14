# This lets the controller read one Secret of a tenant's namespace, so that the servers there can have the
# annotation gameserver.relay/tls-secret: arena-tls. Apply it in that namespace. Their pool needs allowTlsSecrets: true.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: relay-tls
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [arena-tls]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: relay-tls
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: relay-tls}
subjects:
  # This is for an install named relay, in the namespace relay.
  - {kind: ServiceAccount, name: relay-controller, namespace: relay}
