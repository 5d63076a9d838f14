{{- $values := deepCopy .Values.edge }}
{{- /* YAML reads a bare on or off as a boolean. */}}
{{- $offload := get (dict "true" "on" "auto" "auto" "on" "on") (toString $values.offload) }}
{{- if $offload }}
  {{- /* Kubernetes gives added capabilities only to root. */}}
  {{- $context := mergeOverwrite ($values.securityContext | default dict) (dict "runAsUser" 0 "runAsNonRoot" false) }}
  {{- $capabilities := $context.capabilities | default dict }}
  {{- $_ := concat ($capabilities.add | default list) (list "BPF" "NET_ADMIN") | uniq | set $capabilities "add" }}
  {{- $_ := set $context "capabilities" $capabilities | set $values "securityContext" }}
{{- end }}
{{- $pod := list . "edge" $values }}
{{- $tls := ne .Values.xds.tls.mode "disabled" }}
{{- $adminHost := $values.hostNetwork | default false | ternary "127.0.0.1" "" }}
{{- $surge := $values.hostNetwork | default false | ternary 0 1 }}
{{- $rolling := dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" $surge "maxUnavailable" (sub 1 $surge)) -}}
apiVersion: apps/v1
kind: {{ $values.kind }}
metadata:
  {{- include "relay.metadata" (list . "edge") | nindent 2 }}
spec:
  {{- if and (eq $values.kind "Deployment") (not $values.autoscaling.enabled) }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  {{ eq $values.kind "Deployment" | ternary "strategy" "updateStrategy" }}:
    {{- $values.updateStrategy | default $rolling | toYaml | nindent 4 }}
  selector:
    matchLabels:
      {{- include "relay.selector" $pod | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "relay.selector" $pod | nindent 8 }}
        gameserver.relay/edge: {{ include "relay.name" . | quote }}
        {{- with $values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "relay.name" . }}-edge
      automountServiceAccountToken: false
      {{- if $values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "relay.podSpec" $pod | nindent 6 }}
      {{- if eq $values.kind "Deployment" }}
      {{- include "relay.spread" $pod | nindent 6 }}
      {{- end }}
      containers:
        - {{ include "relay.container" $pod | indent 10 | trim }}
          args:
            - serve
            - --xds={{ include "relay.xdsHost" . }}:{{ int .Values.xds.port }}
            {{- if $tls }}
            - --xds-tls-dir=/etc/relay/tls
            {{- end }}
            - --admin={{ $adminHost }}:{{ int .Values.adminPort }}
            - --workers={{ int $values.workers }}
            {{- with $offload }}
            - --offload={{ . }}
            {{- end }}
            {{- with $values.busyPoll }}
            - --busy-poll={{ . }}
            {{- end }}
            - --max-sessions={{ int $values.maxSessions }}
            - --idle-timeout={{ $values.idleTimeout }}
            - --connect-timeout={{ $values.connectTimeout }}
            - --tcp-keepalive={{ $values.tcpKeepalive }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- with $values.reservedPorts }}
            - --reserved-ports={{ . }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- /* On the host network this would be a hostPort, which some network plugins forward from outside. */}}
          {{- if not $values.hostNetwork }}
          ports:
            - {name: admin, containerPort: {{ int .Values.adminPort }}}
          {{- end }}
          {{- include "relay.probes" (list . $adminHost) | nindent 10 }}
          {{- if $tls }}
          volumeMounts:
            - {name: tls, mountPath: /etc/relay/tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "relay.tlsSecret" $pod }}
          {{- end }}
