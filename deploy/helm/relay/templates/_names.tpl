{{- define "relay.name" -}}
{{ .Values.nameOverride | default .Release.Name }}
{{- end }}

{{- /* It ends at .svc, so that the search path supplies whatever domain the cluster has. */}}
{{- define "relay.xdsHost" -}}
{{ include "relay.name" . }}-xds.{{ .Release.Namespace }}.svc
{{- end }}

{{- /* (list $ COMPONENT). The two modes' Secrets differ, so that neither takes over the other's. */}}
{{- define "relay.tlsSecret" -}}
{{- $ := index . 0 -}}
{{ include "relay.name" $ }}-{{ index . 1 }}-{{ eq $.Values.xds.tls.mode "certManager" | ternary "cert" "tls" }}
{{- end }}

{{- define "relay.image" -}}
{{- with .Values.image -}}
{{- $tag := kindIs "float64" .tag | ternary (int64 .tag) .tag -}}
{{ .repository }}:{{ $tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- /* (list $ COMPONENT). Pods carry no version, or every new chart would replace the edges. */}}
{{- define "relay.selector" -}}
app.kubernetes.io/name: relay
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- /* (list $ COMPONENT) */}}
{{- define "relay.labels" -}}
{{- $ := index . 0 -}}
{{ include "relay.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{- /* (list $ COMPONENT [SUFFIX]): the metadata of the object NAME-SUFFIX, or else NAME-COMPONENT. */}}
{{- define "relay.metadata" -}}
{{- $ := index . 0 -}}
name: {{ include "relay.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "relay.labels" . | nindent 2 }}
{{- end }}
