{{- define "relay.metricsIngress" }}
{{- with .Values.networkPolicy.metricsFrom }}
    - from: {{ toJson . }}
      ports:
        - {protocol: TCP, port: {{ int $.Values.adminPort }}}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "relay.metadata" (list . "controller") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "relay.selector" (list . "controller") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: {{ int .Values.xds.port }}}
      {{- /* A policy can't select pods on the host network. There, only mutual TLS keeps others out. */}}
      {{- if not .Values.edge.hostNetwork }}
      from:
        - podSelector:
            matchLabels:
              {{- include "relay.selector" (list . "edge") | nindent 14 }}
      {{- end }}
    {{- include "relay.metricsIngress" . }}
{{- if not .Values.edge.hostNetwork }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "relay.metadata" (list . "edge") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "relay.selector" (list . "edge") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range $pool := include "relay.pools" . | fromJsonArray }}
        {{- range list "tcp" "udp" }}
        {{- if contains . ($pool.protocols | default "tcpudp") }}
        - {protocol: {{ upper . }}, port: {{ $pool.first }}, endPort: {{ $pool.last }}}
        {{- end }}
        {{- end }}
        {{- end }}
    {{- include "relay.metricsIngress" . }}
{{- end }}
{{- end }}
