{{- /* The Secrets that the pools' option tls-secret names, as a JSON map from each namespace to a list of names. */}}
{{- define "relay.poolSecrets" -}}
{{- $secrets := dict }}
{{- range include "relay.pools" . | fromJsonArray }}
  {{- $option := get (.options | default dict) "tls-secret" | default "off" }}
  {{- range without (regexFindAll `[^,\s]+` (join "," $option) -1) "off" "false" }}
    {{- $namespace := contains "/" . | ternary (dir .) $.Release.Namespace }}
    {{- $_ := base . | append (get $secrets $namespace | default list) | uniq | set $secrets $namespace }}
  {{- end }}
{{- end }}
{{- toJson $secrets }}
{{- end }}

{{- /* Renders `true` if the edges may end TLS for any pool, and nothing otherwise. */}}
{{- define "relay.endsTLS" -}}
{{- $ends := include "relay.poolSecrets" . | fromJson }}
{{- range include "relay.pools" . | fromJsonArray }}
  {{- $ends = or $ends .allowTlsSecrets }}
{{- end }}
{{- if $ends }}true{{ end }}
{{- end }}
