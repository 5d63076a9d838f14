{{- /*
The edge Deployment's spec.replicas, or nothing if the field should be left out. Kubernetes resets the field
to 1 when its last owner removes it, which an upgrade or a rollback can do. So a release that set the field
before autoscaling was turned on keeps setting it, to the Deployment's current number, and records that in an
annotation. A release that was autoscaled from the start never sets it.
*/}}
{{- define "relay.edge.replicas" -}}
{{- $autoscaling := .Values.edge.autoscaling }}
{{- $name := printf "%s-edge" (include "relay.name" .) }}
{{- if not $autoscaling.enabled }}
  {{- int .Values.edge.replicas }}
{{- else }}
  {{- with lookup "apps/v1" "Deployment" .Release.Namespace $name }}
    {{- $autoscaled := lookup "autoscaling/v2" "HorizontalPodAutoscaler" $.Release.Namespace $name }}
    {{- $ours := or (not $autoscaled) (hasKey (.metadata.annotations | default dict) "gameserver.relay/keeps-replicas") }}
    {{- /*
    With server-side apply, the autoscaler owns the field once it has scaled. Setting it after that could
    conflict.
    */}}
    {{- range .metadata.managedFields }}
      {{- $spec := dig "fieldsV1" "f:spec" dict . }}
      {{- if and (eq .operation "Apply") (hasKey $spec "f:selector") }}
        {{- $ours = hasKey $spec "f:replicas" }}
      {{- end }}
    {{- end }}
    {{- if $ours }}{{ max .spec.replicas $autoscaling.minReplicas }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{- /*
The value of --max-source-sessions. With the traffic policy Cluster, all players appear to come from the
nodes' addresses unless a PROXY header gives their own, so `auto` turns the limit off.
*/}}
{{- define "relay.edge.maxSourceSessions" -}}
{{- $limit := .Values.edge.maxSourceSessions }}
{{- if eq (toString $limit) "auto" }}
  {{- $limit = 8192 }}
  {{- range include "relay.pools" . | fromJsonArray }}
    {{- $named := and $.Values.edge.acceptProxyFrom (not (include "relay.hasUDP" .)) }}
    {{- if and (eq (toString (.service).trafficPolicy) "Cluster") (not $named) }}
      {{- $limit = 0 }}
    {{- end }}
  {{- end }}
{{- end }}
{{- int $limit }}
{{- end }}

{{- /* The value of --offload, or nothing if it is off. YAML reads a bare on or off as a boolean. */}}
{{- define "relay.edge.offload" -}}
{{- get (dict "true" "on" "auto" "auto" "on" "on") (toString .Values.edge.offload) }}
{{- end }}

{{- /* The edge Pods' annotations, as JSON. */}}
{{- define "relay.edge.podAnnotations" -}}
{{- $annotations := include "relay.edge.autoscalerAnnotations" . | fromJson }}
{{- with include "relay.peers.port" . }}
  {{- $_ := set $annotations "gameserver.relay/peer-port" . }}
{{- end }}
{{- toJson $annotations }}
{{- end }}
