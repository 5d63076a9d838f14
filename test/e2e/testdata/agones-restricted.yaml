# The Pod Security level restricted requires each container to drop all capabilities. Agones's
# SDK sidecar doesn't, and Agones has no setting for it. This policy adds that one field.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: agones-sidecar-drops-capabilities
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {agones.dev/role: gameserver}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # Agones puts its sidecar first.
        expression: >-
          [
            JSONPatch{op: "test", path: "/spec/initContainers/0/name", value: "agones-gameserver-sidecar"},
            JSONPatch{op: "add", path: "/spec/initContainers/0/securityContext/capabilities", value: {"drop": ["ALL"]}}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: agones-sidecar-drops-capabilities
spec:
  policyName: agones-sidecar-drops-capabilities
