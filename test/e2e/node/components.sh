# How each part of the cluster is started, and known to be ready.
# shellcheck shell=bash source-path=SCRIPTDIR

source "$(dirname "${BASH_SOURCE[0]}")/processes.sh"

write_config() {
  local template
  local -x POD_RANGES POD_ROUTES
  POD_RANGES=$(each_family "[{\"subnet\": \"$POD_CIDR\"}]" "[{\"subnet\": \"$POD_CIDR6\"}]")
  POD_ROUTES=$(each_family '{"dst": "0.0.0.0/0"}' '{"dst": "::/0"}')
  for template in "$(dirname "${BASH_SOURCE[0]}")"/config/*; do
    envsubst <"$template" >"$NODE_STATE/config/${template##*/}"
  done
}

start_etcd() {
  start etcd --data-dir=/var/lib/etcd/data --logger=zap --log-level=warn \
    --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379 \
    --listen-peer-urls=http://127.0.0.1:2380
}

# The admission plugins that are on by default include PodSecurity and ServiceAccount.
start_apiserver() {
  local pki=$STATE/pki policies=()
  # Agones needs such a policy to run under the Pod Security level restricted.
  ((E2E_NODES == 1)) ||
    policies=(--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true)
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 "${policies[@]}" \
    --advertise-address="$NODE_IP" --service-cluster-ip-range="$(each_family "$SERVICE_CIDR" "$SERVICE_CIDR6")" \
    --tls-cert-file="$pki/server.crt" --tls-private-key-file="$pki/server.key" \
    --client-ca-file="$pki/ca.crt" --authorization-mode=RBAC --allow-privileged \
    --service-account-issuer=https://kubernetes.default.svc.cluster.local \
    --service-account-key-file="$pki/service-accounts.key" \
    --service-account-signing-key-file="$pki/service-accounts.key" \
    --kubelet-client-certificate="$pki/admin.crt" --kubelet-client-key="$pki/admin.key" \
    --kubelet-certificate-authority="$pki/ca.crt" --kubelet-preferred-address-types=InternalIP
}

await_apiserver() {
  await kube-apiserver kubectl get --raw /readyz --request-timeout=5s
}

# An API server outage would make a leader exit, and the node look dead.
start_controllers() {
  local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=1000)
  start kube-scheduler "${common[@]}"
  start kube-controller-manager "${common[@]}" --node-monitor-grace-period=10m \
    --root-ca-file="$STATE/pki/ca.crt" --service-account-private-key-file="$STATE/pki/service-accounts.key" \
    --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins
}

# start_containerd SANDBOX_TARBALL
start_containerd() {
  start containerd --config="$NODE_STATE/config/containerd.toml"
  await containerd ctr version
  ctr --namespace k8s.io images import "$1" >/dev/null
}

start_kubelet() {
  start kubelet --config="$NODE_STATE/config/kubelet.yaml" --kubeconfig="$KUBECONFIG" --node-ip="$(each_family "$NODE_IP" "$NODE_IP6")"
}

# The size of the conntrack table is the machine's to set.
#
# With nftables, each change to a Service of 1,000 ports keeps a core busy for many seconds. Several
# nodes that share their cores would stall every player, so they use legacy iptables, at a low priority.
start_proxy() {
  local tool proxy=(kube-proxy --kubeconfig="$KUBECONFIG" --conntrack-max-per-core=0 --oom-score-adj=0)
  proxy+=(--cluster-cidr="$(each_family "$CLUSTER_CIDR" "$CLUSTER_CIDR6")")
  if ((E2E_NODES == 1)); then
    start "${proxy[@]}" --proxy-mode=nftables
    return
  fi
  mkdir -p "$NODE_STATE/legacy"
  for tool in ip{,6}tables{,-save,-restore}; do
    ln -sf "$(command -v xtables-legacy-multi)" "$NODE_STATE/legacy/$tool"
  done
  PATH=$NODE_STATE/legacy:$PATH start_as kube-proxy nice -n 10 "${proxy[@]}" --proxy-mode=iptables
}

start_dns() {
  start coredns -conf "$NODE_STATE/config/Corefile"
}

# start_balancer PROGRAM
start_balancer() {
  start_as balancer nsenter --net="$PLAYER_NETNS" "$1" --kubeconfig="$KUBECONFIG" \
    --addresses="$LOAD_BALANCER_IPS,$LOAD_BALANCER_IPS6"
}

await_node() {
  await kubelet kubectl wait --for=condition=Ready "node/$NODE_NAME" --timeout=5s
  await kubelet node_is_untainted
  await kube-proxy kubectl get --raw /readyz --server="https://$API_SERVICE_IP" --request-timeout=1s
}

await_control_plane() {
  await kube-controller-manager kubectl get serviceaccount/default configmap/kube-root-ca.crt
  await coredns getent ahostsv4 kubernetes.default.svc.cluster.local.
  await kube-scheduler running kube-scheduler
}

node_is_untainted() {
  local taints
  taints=$(kubectl get node "$NODE_NAME" --output='jsonpath={.spec.taints}') && echo "$taints" && [[ -z $taints ]]
}
