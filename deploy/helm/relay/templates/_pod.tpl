{{- /* The fields that every Pod spec has. Takes (list $ COMPONENT VALUES). */}}
{{- define "relay.podSpec" -}}
{{- $ := index . 0 }}
{{- $values := index . 2 -}}
# Service links would add thousands of environment variables, some of which would be named RELAY_*.
enableServiceLinks: false
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- /*
The topology spread constraints, each with a labelSelector. The chart's own selector counts only the Pods of one
revision, or a rollout could leave all the new Pods on one node. Takes (list $ COMPONENT VALUES).
*/}}
{{- define "relay.spread" -}}
{{- $selector := dict "matchLabels" (include "relay.selector" . | fromYaml) }}
{{- $constraints := list }}
{{- range (index . 2).topologySpreadConstraints }}
  {{- $constraint := deepCopy . }}
  {{- if not .labelSelector }}
    {{- $_ := set $constraint "labelSelector" $selector }}
    {{- $_ = set $constraint "matchLabelKeys" (dig "matchLabelKeys" (list "pod-template-hash") .) }}
  {{- end }}
  {{- $constraints = append $constraints $constraint }}
{{- end }}
{{- dict "topologySpreadConstraints" $constraints | toYaml }}
{{- end }}

{{- /* The fields that every container has. Takes (list $ COMPONENT VALUES). */}}
{{- define "relay.container" -}}
{{- $ := index . 0 }}
{{- $values := index . 2 -}}
name: {{ index . 1 }}
image: {{ include "relay.image" $ | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- range $key, $value := dict "env" $values.extraEnv "resources" $values.resources "securityContext" $values.securityContext }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The probes of the admin port. An empty HOST means the Pod's address. Takes (list $ HOST). */}}
{{- define "relay.probes" -}}
{{- $target := dict "port" (int (index . 0).Values.adminPort) }}
{{- with index . 1 }}
  {{- $_ := set $target "host" . }}
{{- end -}}
# Both probes are slow to fail, because kube-proxy drops the UDP flows of a Pod that isn't ready.
readinessProbe:
  httpGet: {{ set $target "path" "/readyz" | toJson }}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 10
livenessProbe:
  httpGet: {{ set $target "path" "/livez" | toJson }}
  periodSeconds: 10
  timeoutSeconds: 6
  failureThreshold: 6
{{- end }}

{{- /* A component's PodDisruptionBudget. Takes (list $ COMPONENT VALUES). */}}
{{- define "relay.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "relay.metadata" (initial .) | nindent 2 }}
spec:
  maxUnavailable: {{ (index . 2).podDisruptionBudget.maxUnavailable }}
  # Otherwise two Pods that aren't ready would block the drains of each other's nodes.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "relay.selector" . | nindent 6 }}
{{- end }}

{{- /* The metadata of a Pod that needs no other labels than its selector's. Takes (list $ COMPONENT VALUES). */}}
{{- define "relay.podMetadata" -}}
labels:
  {{- include "relay.selector" . | nindent 2 }}
  {{- with (index . 2).podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with (index . 2).podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- /* The given duration in whole seconds. */}}
{{- define "relay.seconds" -}}
{{- $epoch := toDate "2006" "2000" }}
{{- sub (mustDateModify . $epoch | unixEpoch) (unixEpoch $epoch) }}
{{- end }}
