apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins

tlsCertFile: ${STATE}/pki/server.crt
tlsPrivateKeyFile: ${STATE}/pki/server.key
authentication:
  x509:
    clientCAFile: ${STATE}/pki/ca.crt

clusterDomain: cluster.local
clusterDNS: ["${DNS_IP}"]
resolvConf: ""

maxPods: 250
kubeAPIQPS: 500
kubeAPIBurst: 1000

# Root in a sandbox may lack CAP_SYS_RESOURCE. The gate makes that no error.
featureGates:
  KubeletInUserNamespace: true
oomScoreAdj: 0

# The machine's resources aren't the kubelet's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
evictionHard:
  memory.available: "0%"
# A collected image couldn't be pulled again.
imageGCHighThresholdPercent: 100
