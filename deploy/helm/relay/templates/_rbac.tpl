{{- /*
A ServiceAccount and its permissions. It takes a dict of:
  root, component
  own          rules in the release's namespace
  watched      rules in each watched namespace, or in the whole cluster
  annotations  of every object, if any
*/}}
{{- define "relay.rbac" -}}
{{- $name := printf "%s-%s" (include "relay.name" .root) .component }}
{{- /* Outside our namespace, another install may have the same name. */}}
{{- $unique := printf "%s:%s" .root.Release.Namespace $name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "relay.metadata" (list .root .component) | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{ include "relay.grant" (list . $name .root.Release.Namespace .own) }}
{{- range .root.Values.watchNamespaces | default (list "") }}
{{ include "relay.grant" (list $ $unique . $.watched) }}
{{- end }}
{{- end }}

{{- /* (list RBAC NAME NAMESPACE RULES): a role and its binding, cluster-wide if NAMESPACE is empty. */}}
{{- define "relay.grant" -}}
{{- $rbac := index . 0 }}
{{- $kind := empty (index . 2) | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" (index . 1) "labels" (include "relay.labels" (list $rbac.root $rbac.component) | fromYaml) }}
{{- with index . 2 }}
  {{- $_ := set $metadata "namespace" . }}
{{- end }}
{{- with $rbac.annotations }}
  {{- $_ := set $metadata "annotations" . }}
{{- end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- index . 3 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "relay.name" $rbac.root }}-{{ $rbac.component }}
    namespace: {{ $rbac.root.Release.Namespace | quote }}
{{- end }}
