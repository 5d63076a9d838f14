{{- if include "relay.agent.enabled" . }}
{{- $values := include "relay.agent.values" . | fromJson }}
{{- $node := dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) }}
{{- $_ := append ($values.extraEnv | default list) $node | set $values "extraEnv" }}
{{- /*
A runtime's default AppArmor profile keeps a container from opening the namespace of a process that has another
profile. Before Kubernetes 1.30 the profile is set by an annotation.
*/}}
{{- $annotations := $values.podAnnotations | default dict }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
  {{- $_ = merge $annotations (dict "container.apparmor.security.beta.kubernetes.io/agent" "unconfined") }}
{{- else if not $values.podSecurityContext.appArmorProfile }}
  {{- $_ = merge $values.securityContext (dict "appArmorProfile" (dict "type" "Unconfined")) }}
{{- end }}
{{- $pod := list . "agent" $values }}
{{- $tls := ne .Values.xds.tls.mode "disabled" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "relay.metadata" (list . "agent") | nindent 2 }}
spec:
  # The new agent must be standing by when the old one is told to stop, so that it can take the Pods over.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: {{ toJson $values.maxSurge }}, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "relay.selector" $pod | nindent 6 }}
  template:
    metadata:
      {{- include "relay.podMetadata" (list . "agent" (set $values "podAnnotations" $annotations)) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "relay.name" . }}-agent
      automountServiceAccountToken: false
      # The agent finds a Pod's network namespace through the Pod's processes.
      hostPID: true
      terminationGracePeriodSeconds: {{ include "relay.seconds" $values.drainTimeout | add 15 }}
      {{- include "relay.podSpec" $pod | nindent 6 }}
      containers:
        - {{ include "relay.container" $pod | indent 10 | trim }}
          args:
            - agent
            - --xds={{ include "relay.xdsHost" . }}:{{ int .Values.xds.port }}
            {{- if $tls }}
            - --xds-tls-dir=/etc/relay/tls
            {{- end }}
            - --node=$(NODE_NAME)
            - --sidecar-key-file=/etc/relay/sidecar/key
            - --state-dir=/var/lib/relay
            - --admin=:{{ int .Values.adminPort }}
            - --workers={{ int $values.workers }}
            - --max-server-sessions={{ int $values.maxServerSessions }}
            {{- /* YAML reads a bare off as a boolean. */}}
            - --translate={{ $values.translate | default "off" }}
            - --drain-timeout={{ $values.drainTimeout }}
            - --drain-delay={{ $values.drainDelay }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: admin, containerPort: {{ int .Values.adminPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 6
            # An agent that hangs can't drain, and no other serves its Pods until it has been restarted.
            terminationGracePeriodSeconds: 1
          volumeMounts:
            - {name: state, mountPath: /var/lib/relay}
            - {name: sidecar-key, mountPath: /etc/relay/sidecar, readOnly: true}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/relay/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          emptyDir: {}
        - name: sidecar-key
          secret:
            secretName: {{ include "relay.sidecarKeySecret" . | quote }}
        {{- if $tls }}
        - name: tls
          secret:
            secretName: {{ include "relay.tlsSecret" (list . "agent") }}
        {{- end }}
{{- end }}
