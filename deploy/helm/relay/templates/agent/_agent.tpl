{{- /* Renders `true` if the nodes have agents, and nothing otherwise. */}}
{{- define "relay.agent.enabled" -}}
{{- if (.Values.agent).enabled }}true{{ end }}
{{- end }}

{{- /* The defaults are repeated here, because --reuse-values leaves out the keys that an older chart lacked. */}}
{{- define "relay.agent.defaults" -}}
workers: 1
maxServerSessions: 2000
translate: auto
drainTimeout: 30m
drainDelay: 10s
maxSurge: 10%
resources:
  requests: {cpu: 100m, memory: 64Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
podSecurityContext:
  seccompProfile: {type: RuntimeDefault}
securityContext:
  runAsUser: 0
  runAsNonRoot: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    add: [SYS_ADMIN, NET_ADMIN, NET_RAW, SYS_PTRACE]
{{- end }}

{{- /* The agent's values with their defaults, as JSON. An empty list in the values replaces the default. */}}
{{- define "relay.agent.values" -}}
{{- mergeOverwrite (include "relay.agent.defaults" . | fromYaml) (deepCopy .Values.agent) | toJson }}
{{- end }}

{{- /*
Renders `true` if the controller creates the key that edges and agents share, and nothing otherwise. A key from a
template would differ with each `helm template`.
*/}}
{{- define "relay.createsSidecarKey" -}}
{{- if and (include "relay.agent.enabled" .) (not .Values.edge.sidecarKeySecret) }}true{{ end }}
{{- end }}

{{- /*
Renders `true` if the controller has created that key before. The edges keep it when the agents are turned off,
because an edge without it would drop the sessions that still go through a draining agent.
*/}}
{{- define "relay.keepsSidecarKey" -}}
{{- $name := include "relay.name" . }}
{{- $secret := lookup "v1" "Secret" .Release.Namespace (printf "%s-sidecar-key" $name) }}
{{- if eq (dig "metadata" "labels" "gameserver.relay/install" "" $secret) $name }}true{{ end }}
{{- end }}

{{- /* The name of the Secret that has that key, or nothing if the edges need none. */}}
{{- define "relay.sidecarKeySecret" -}}
{{- if .Values.edge.sidecarKeySecret }}
  {{- .Values.edge.sidecarKeySecret }}
{{- else if or (include "relay.agent.enabled" .) (include "relay.keepsSidecarKey" .) }}
  {{- include "relay.name" . }}-sidecar-key
{{- end }}
{{- end }}
