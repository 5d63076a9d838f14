# The Pod of gameserver.yaml, with the SDK's sidecar, once it is running. The API
# server adds its defaults.
metadata:
  labels: {agones.dev/role: gameserver, agones.dev/safe-to-evict: "false"}
  annotations:
    agones.dev/container: arena
    agones.dev/sdk-version: 1.60.0
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
spec:
  nodeName: games-1
  restartPolicy: Never
  serviceAccountName: agones-sdk
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {agones.dev/role: gameserver}}
  initContainers:
    - name: agones-gameserver-sidecar
      image: games.example/agones/sdk:1.60.0
      restartPolicy: Always
      args: [--grpc-port=9357, --http-port=9358]
      env:
        - {name: GAMESERVER_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: LOG_LEVEL, value: Info}
        - {name: REQUESTS_RATE_LIMIT, value: 500ms}
        - name: FEATURE_GATES
          value: "FirstFeatureOfTheSidecar=true&SecondFeatureOfTheSidecar=true&ThirdFeatureOfTheSidecar=false&\
            FourthFeatureOfTheSidecar=true&FifthFeatureOfTheSidecar=false&SixthFeatureOfTheSidecar=true&\
            SeventhFeatureOfTheSidecar=true&EighthFeatureOfTheSidecar=false&NinthFeatureOfTheSidecar=true&\
            TenthFeatureOfTheSidecar=true&EleventhFeatureOfTheSidecar=false&TwelfthFeatureOfTheSidecar=true"
      livenessProbe: {httpGet: {path: /healthz, port: 8080}, initialDelaySeconds: 3, periodSeconds: 3}
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false}
      volumeMounts:
        - {name: token, mountPath: &secrets /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  containers:
    - name: arena
      image: games.example/studio/arena:4.12.0
      args: [--map=harbour, --players=10]
      env:
        - {name: AGONES_SDK_GRPC_PORT, value: "9357"}
        - {name: AGONES_SDK_HTTP_PORT, value: "9358"}
      ports: [{containerPort: 7777, protocol: UDP}]
      resources:
        requests: {cpu: 500m, memory: 512Mi}
      volumeMounts:
        - {name: no-token, mountPath: *secrets, readOnly: true}
  volumes:
    - {name: no-token, emptyDir: {}}
    - name: token
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  startTime: &started "2026-01-01T00:00:00Z"
  hostIP: 198.18.3.1
  hostIPs: [{ip: 198.18.3.1}]
  conditions:
    - {type: PodScheduled, status: "True", lastTransitionTime: *started}
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *started}
    - {type: Initialized, status: "True", lastTransitionTime: *started}
    - {type: ContainersReady, status: "True", lastTransitionTime: *started}
    - {type: Ready, status: "True", lastTransitionTime: *started}
  initContainerStatuses:
    - name: agones-gameserver-sidecar
      image: games.example/agones/sdk:1.60.0
      imageID: sha256:1111111111111111111111111111111111111111111111111111111111111111
      containerID: containerd://2222222222222222222222222222222222222222222222222222222222222222
      started: true
      ready: true
      state: {running: {startedAt: *started}}
      volumeMounts: [{name: token, mountPath: *secrets, readOnly: true, recursiveReadOnly: Disabled}]
  containerStatuses:
    - name: arena
      image: games.example/studio/arena:4.12.0
      imageID: sha256:3333333333333333333333333333333333333333333333333333333333333333
      containerID: containerd://4444444444444444444444444444444444444444444444444444444444444444
      started: true
      ready: true
      state: {running: {startedAt: *started}}
      volumeMounts: [{name: no-token, mountPath: *secrets, readOnly: true, recursiveReadOnly: Disabled}]
