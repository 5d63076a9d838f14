{{- /*
The one pool that `helm test` uses, as JSON. Best is one that lets any address in, since the player is a Pod,
and gives out ports, unless it has only one, which is some game's. Among equals it is `default`, or else the first by name.
*/}}
{{- define "relay.selfTest.pool" -}}
{{- $ranked := dict }}
{{- range include "relay.pools" . | fromJsonArray }}
  {{- $forOneServer := and (eq .first .last) (empty .nameTemplate) (empty .tokenSize) }}
  {{- $rank := list (not (empty (.service).sourceRanges)) $forOneServer (not (empty .nameTemplate)) (not (empty .tokenSize)) (ne .name "default") .name }}
  {{- $_ := set $ranked (join " " $rank) . }}
{{- end }}
{{- keys $ranked | sortAlpha | first | default "" | get $ranked | default dict | toJson }}
{{- end }}

{{- /* A template with {id} needs a name that ends in a number, and one that no StatefulSet will reach. */}}
{{- define "relay.selfTest.name" -}}
{{- $template := (include "relay.selfTest.pool" . | fromJson).nameTemplate | default "" -}}
{{ include "relay.name" . }}-self-test{{ if regexMatch "[{<]id[>}]" $template }}-999999{{ end }}
{{- end }}
