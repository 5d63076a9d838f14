{{- /* This template renders nothing. It refuses values that pass the schema but conflict with each other. */}}
{{- $edge := .Values.edge }}

{{- if not .Values.image.repository }}
  {{- fail "image.repository is required: push an image with `make image IMAGE=REPOSITORY`, and name that repository" }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
  {{- fail "image.repository has a tag or a digest: put it in image.tag or image.digest" }}
{{- end }}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,28}[a-z0-9])?$" (include "relay.name" .)) }}
  {{- fail (printf "the name %q must be a DNS label of up to 30 characters that starts with a letter: set nameOverride" (include "relay.name" .)) }}
{{- end }}
{{- if not (or .Values.sources.agones .Values.sources.kruise .Values.sources.pods) }}
  {{- fail "sources has no kind of server turned on" }}
{{- end }}
{{- if eq (int .Values.adminPort) (int .Values.xds.port) }}
  {{- fail "adminPort and xds.port are the same" }}
{{- end }}
{{- if and .Values.controller.selector (not (.Values.pools).default) }}
  {{- fail "controller.selector puts servers in pools.default, which is removed" }}
{{- end }}
{{- if and .Values.xds.tls.certManager.issuerRef (ne .Values.xds.tls.mode "certManager") }}
  {{- fail "xds.tls.certManager.issuerRef needs xds.tls.mode=certManager" }}
{{- end }}
{{- if and .Values.podMonitor.enabled .Values.networkPolicy.enabled (not .Values.networkPolicy.metricsFrom) }}
  {{- fail "podMonitor.enabled needs networkPolicy.metricsFrom, or the policy keeps Prometheus out" }}
{{- end }}

{{- if and $edge.hostNetwork (ne $edge.kind "DaemonSet") }}
  {{- fail "edge.hostNetwork needs edge.kind=DaemonSet, since two edges can't share a node's ports" }}
{{- end }}
{{- if and $edge.hostNetwork (not $edge.state.enabled) (($edge.updateStrategy).rollingUpdate).maxSurge }}
  {{- fail "edge.updateStrategy.rollingUpdate.maxSurge with edge.hostNetwork needs edge.state.enabled, since a new edge finds the old one in the state folder" }}
{{- end }}
{{- if eq (($edge.updateStrategy).type | default "") (eq $edge.kind "DaemonSet" | ternary "Recreate" "OnDelete") }}
  {{- fail (printf "edge.updateStrategy.type=%s can't be used with edge.kind=%s" $edge.updateStrategy.type $edge.kind) }}
{{- end }}
{{- if $edge.autoscaling.enabled }}
  {{- if ne $edge.kind "Deployment" }}
    {{- fail "edge.autoscaling.enabled needs edge.kind=Deployment" }}
  {{- end }}
  {{- if gt (int $edge.autoscaling.minReplicas) (int $edge.autoscaling.maxReplicas) }}
    {{- fail "edge.autoscaling.minReplicas is more than edge.autoscaling.maxReplicas" }}
  {{- end }}
  {{- if not (($edge.resources).requests).cpu }}
    {{- fail "edge.autoscaling.enabled needs edge.resources.requests.cpu" }}
  {{- end }}
{{- end }}

{{- range $component := list "controller" "edge" "agent" }}
  {{- $values := get $.Values $component | default dict }}
  {{- range $values.extraArgs }}
    {{- if regexMatch "^--admin([.-]address)?(=|$)" . }}
      {{- fail (printf "%s.extraArgs can't have --admin: set adminPort" $component) }}
    {{- end }}
  {{- end }}
  {{- range $key, $_ := $values.podLabels }}
    {{- if regexMatch "^(app.kubernetes.io/(name|instance|component)|gameserver.relay/edge)$" $key }}
      {{- fail (printf "%s.podLabels can't have %s, which the chart selects on" $component $key) }}
    {{- end }}
  {{- end }}
{{- end }}
