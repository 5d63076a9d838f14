{{- /* This template renders nothing. It refuses settings for ending TLS that conflict with other values. */}}
{{- if and (include "relay.endsTLS" .) (eq .Values.xds.tls.mode "disabled") }}
  {{- fail "a pool's tls-secret or allowTlsSecrets can't be used with xds.tls.mode=disabled, since private keys are never sent in plain text" }}
{{- end }}

{{- range $name := include "relay.poolSecrets" . | fromJson | dig .Release.Namespace list }}
  {{- if regexMatch (printf "^%s-(ca|(controller|edge|agent)-(tls|cert))$" (include "relay.name" $)) $name }}
    {{- fail (printf "a pool's tls-secret can't be %s, which is for the connections between the edges and the controller" $name) }}
  {{- end }}
{{- end }}

{{- range include "relay.pools" . | fromJsonArray }}
  {{- if and .defaultServer (not .nameTemplate) }}
    {{- fail (printf "pools.%s.defaultServer needs nameTemplate" .name) }}
  {{- end }}
  {{- $secrets := get (.options | default dict) "tls-secret" | default "off" | toString }}
  {{- if and (or .allowTlsSecrets (not (has $secrets (list "off" "false")))) (or .tokenSize (eq (toString .protocols) "udp")) }}
    {{- fail (printf "pools.%s can't have tls-secret or allowTlsSecrets, since it carries no TCP" .name) }}
  {{- end }}
{{- end }}
