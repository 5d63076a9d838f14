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
    # Not just the pools' ports: one that has shrunk still serves those that are in use.
    # Besides its admin port, an edge listens only for routes and pings.
    - ports:
        - {protocol: UDP, port: 1, endPort: 65535}
        {{- $admin := int .Values.adminPort }}
        {{- if gt $admin 1 }}
        - {protocol: TCP, port: 1, endPort: {{ sub $admin 1 }}}
        {{- end }}
        {{- if lt $admin 65535 }}
        - {protocol: TCP, port: {{ add1 $admin }}, endPort: 65535}
        {{- end }}
    {{- include "relay.metricsIngress" . }}
{{- end }}
{{- end }}
