{{- /* Renders `true` if any pool has tickets, and nothing otherwise. */}}
{{- define "relay.hasTickets" -}}
{{- range include "relay.pools" . | fromJsonArray }}{{ if .tickets }}true{{ end }}{{ end }}
{{- end }}

{{- /* Renders `true` if all the given pool's servers share its port by ticket, and nothing otherwise. */}}
{{- define "relay.routesByTicket" -}}
{{- if and .tickets (eq (int .first) (int .last)) }}true{{ end }}
{{- end }}

{{- /*
The name of the Secret with the ticket keys, or nothing if the install needs none. The controller creates it,
because a key from a template would differ with each `helm template`. The running servers of a pool that has
been removed stay locked, so it is needed for as long as it exists.
*/}}
{{- define "relay.ticketKeySecret" -}}
{{- $name := printf "%s-ticket-key" (include "relay.name" .) }}
{{- if or (include "relay.hasTickets" .) (lookup "v1" "Secret" .Release.Namespace $name) }}{{ $name }}{{ end }}
{{- end }}
