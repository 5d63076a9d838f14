{{- define "relay.cleanup.watchedRules" }}
{{- if .Values.sources.agones }}
{{- /* Servers that are routed by token, name or ticket have no RelayPort, so the Job must list them. */}}
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [get, {{ if include "relay.onePortPools" . | fromJsonArray }}list, {{ end }}patch]}
{{- end }}
{{- if or .Values.sources.kruise .Values.sources.pods }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
{{- end }}
{{- end }}

{{- define "relay.cleanup.ownRules" }}
{{- $name := include "relay.name" . }}
- {apiGroups: [gameserver.relay], resources: [relayports], verbs: [list]}
- {apiGroups: [gameserver.relay], resources: [relayroutes], verbs: [list, deletecollection]}
- {apiGroups: [""], resources: [services], verbs: [list, delete]}
- {apiGroups: [""], resources: [secrets], verbs: [delete], resourceNames: [{{ $name }}-controller-tls, {{ $name }}-edge-tls, {{ $name }}-token-key, {{ $name }}-peer-key, {{ $name }}-bans]}
{{- if or (include "relay.agent.enabled" .) (include "relay.keepsSidecarKey" .) }}
- {apiGroups: [""], resources: [secrets], verbs: [delete], resourceNames: [{{ $name }}-agent-tls]}
{{- /* The Job reads this Secret's labels, so that it keeps one that the operator made. */}}
- {apiGroups: [""], resources: [secrets], verbs: [get, delete], resourceNames: [{{ $name }}-sidecar-key]}
{{- end }}
{{- with include "relay.ticketKeySecret" . }}
- {apiGroups: [""], resources: [secrets], verbs: [get, delete], resourceNames: [{{ . }}]}
{{- end }}
- {apiGroups: [""], resources: [configmaps], verbs: [get], resourceNames: [{{ $name }}-controller]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, delete], resourceNames: [{{ quote $name }}]}
{{- end }}

{{- if .Values.cleanup.enabled }}
{{- $name := include "relay.name" . }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- /* The Job has the controller's node selector, tolerations and security settings, with smaller requests. */}}
{{- $pod := list . "cleanup" (omit .Values.controller "affinity" "resources") }}
{{- $_ := set (last $pod) "resources" (dict "requests" (dict "cpu" "50m" "memory" "64Mi")) }}
{{- include "relay.rbac" (dict "root" . "component" "cleanup" "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook)
  "own" (include "relay.cleanup.ownRules" .) "watched" (include "relay.cleanup.watchedRules" .)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "relay.metadata" (list . "cleanup") | nindent 2 }}
  annotations: {{ toJson $hook }}
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- include "relay.podMetadata" $pod | nindent 6 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}-cleanup
      {{- include "relay.podSpec" $pod | nindent 6 }}
      containers:
        - {{ include "relay.container" $pod | indent 10 | trim }}
          args:
            - cleanup
            - --name={{ $name }}
            - --namespace={{ .Release.Namespace }}
            {{- with include "relay.onePortPools" . | fromJsonArray }}
            {{- range . }}
            - --pool={{ . }}
            {{- end }}
            {{- range $.Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- end }}
            # `helm template | kubectl apply` also creates this Job, beside a live install. The Job does
            # nothing while this ConfigMap exists.
            - --unless-configmap={{ $name }}-controller
{{- end }}
