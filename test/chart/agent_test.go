package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"gameserver.relay/relay/internal/certs"
	"gameserver.relay/relay/test/rig"
)

const withAgent = `agent: {enabled: true}`

func TestNoTraceOfTheAgentUnlessEnabled(t *testing.T) {
	t.Parallel()
	text := rig.Must(template(t, withAlerts, `{networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}]}, agent: {workers: 4}}`))(t)
	assert.NotContains(t, strings.ToLower(text), "agent")
	assert.NotContains(t, text, "sidecar-key")
}

func TestAgentHasOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	m := render(t, withAgent)
	pod := m.pod(t, "agent").Spec
	assert.True(t, pod.HostPID)
	assert.False(t, pod.HostNetwork)
	assert.Equal(t, new(false), pod.AutomountServiceAccountToken)
	assert.Equal(t, &corev1.SecurityContext{
		RunAsUser: new(int64(0)), RunAsNonRoot: new(false), ReadOnlyRootFilesystem: new(true),
		AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined},
		Capabilities:    &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"SYS_ADMIN", "NET_ADMIN", "NET_RAW", "SYS_PTRACE"}},
	}, pod.Containers[0].SecurityContext)
	for _, volume := range pod.Volumes {
		assert.Nil(t, volume.HostPath)
	}
	m.find(t, "ServiceAccount", pod.ServiceAccountName)
	for _, binding := range append(m.all("RoleBinding"), m.all("ClusterRoleBinding")...) {
		assert.NotEqual(t, pod.ServiceAccountName, as[rbacv1.RoleBinding](t, binding).Subjects[0].Name)
	}
	assert.NotContains(t, m.pod(t, "agent").Labels, "gameserver.relay/edge", "the load balancers would send to it")
	assert.Equal(t, render(t).pod(t, "edge").Spec.Containers[0].SecurityContext, m.pod(t, "edge").Spec.Containers[0].SecurityContext)
}

func TestAgentsAppArmorProfile(t *testing.T) {
	t.Parallel()
	old := parse(t, rig.Must(helm(t, []string{"template", "relay", chart, "--kube-version=1.29.0"}, withAgent))(t)).pod(t, "agent")
	assert.Equal(t, map[string]string{"container.apparmor.security.beta.kubernetes.io/agent": "unconfined"}, old.Annotations)
	assert.Nil(t, old.Spec.Containers[0].SecurityContext.AppArmorProfile, "that version has no such field")

	const profile = `{appArmorProfile: {type: Localhost, localhostProfile: ours}}`
	own := render(t, withAgent, "agent: {securityContext: "+profile+"}").pod(t, "agent").Spec.Containers[0]
	assert.Equal(t, corev1.AppArmorProfileTypeLocalhost, own.SecurityContext.AppArmorProfile.Type)
	own = render(t, withAgent, "agent: {podSecurityContext: "+profile+"}").pod(t, "agent").Spec.Containers[0]
	assert.Nil(t, own.SecurityContext.AppArmorProfile, "it would override the Pod's")
}

func TestAgentIsReplacedBySurge(t *testing.T) {
	t.Parallel()
	agents := as[appsv1.DaemonSet](t, render(t, withAgent, `agent: {drainTimeout: 1h}`).find(t, "DaemonSet", "relay-agent")).Spec
	assert.Equal(t, "10%", agents.UpdateStrategy.RollingUpdate.MaxSurge.String())
	own := as[appsv1.DaemonSet](t, render(t, withAgent, `agent: {maxSurge: 3}`).find(t, "DaemonSet", "relay-agent")).Spec
	assert.EqualValues(t, 3, own.UpdateStrategy.RollingUpdate.MaxSurge.IntVal)
	assert.Equal(t, 0, agents.UpdateStrategy.RollingUpdate.MaxUnavailable.IntValue())
	pod := agents.Template.Spec
	assert.Subset(t, pod.Containers[0].Args, []string{"--drain-timeout=1h", "--drain-delay=10s"})
	assert.Equal(t, new(int64(3615)), pod.TerminationGracePeriodSeconds)
	assert.Equal(t, new(int64(1)), pod.Containers[0].LivenessProbe.TerminationGracePeriodSeconds)

	assert.Equal(t, render(t, withAgent).pod(t, "agent"), render(t, withAgent, `pools: {default: {ports: 20000-29999}}`).pod(t, "agent"))
}

func TestAgentsValuesReplaceTheirDefaults(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, render(t, withAgent).pod(t, "agent").Spec.Tolerations)
	pod := render(t, withAgent, `agent: {tolerations: [], translate: off, maxServerSessions: 2000000, securityContext: {readOnlyRootFilesystem: false}}`).pod(t, "agent").Spec
	assert.Empty(t, pod.Tolerations)
	assert.Subset(t, pod.Containers[0].Args, []string{"--translate=off", "--max-server-sessions=2000000"})
	assert.Equal(t, new(false), pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
}

func TestEdgesAndAgentsShareOneKey(t *testing.T) {
	t.Parallel()
	// Nothing else in these values has the controller create a Secret.
	const plain = `{xds: {tls: {mode: disabled}}, edge: {peers: {enabled: false}}}`
	for values, want := range map[string]struct {
		secret  string
		created bool
	}{"": {"relay-sidecar-key", true}, `edge: {sidecarKeySecret: ours}`: {"ours", false}} {
		m := render(t, withAgent, plain, values)
		for _, component := range []string{"edge", "agent"} {
			volumes := m.pod(t, component).Spec.Volumes
			assert.Equal(t, want.secret, volumes[len(volumes)-1].Secret.SecretName)
			assert.Contains(t, m.args(t, component), "--sidecar-key-file=/etc/relay/sidecar/key")
		}
		assert.Contains(t, m.config(t), "agents: true")
		assert.Equal(t, want.created, strings.Contains(m.config(t), "create-sidecar-key: true"))
		creates := false
		for _, rule := range as[rbacv1.Role](t, m.find(t, "Role", "relay-controller")).Rules {
			creates = creates || rule.Resources[0] == "secrets" && rule.Verbs[0] == "create"
		}
		assert.Equal(t, want.created, creates)
		assert.Contains(t, as[rbacv1.Role](t, m.find(t, "Role", "relay-cleanup")).Rules, rbacv1.PolicyRule{
			APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "delete"}, ResourceNames: []string{"relay-sidecar-key"},
		})
	}
}

func TestAgentsHaveACertificateOfTheirOwn(t *testing.T) {
	t.Parallel()
	mounted := func(m manifest) string {
		volumes := m.pod(t, "agent").Spec.Volumes
		return volumes[len(volumes)-1].Secret.SecretName
	}
	m := render(t, withAgent)
	assert.Equal(t, certs.AgentSecretName("relay"), mounted(m))
	for role, verb := range map[string]string{"relay-controller": "update", "relay-cleanup": "delete"} {
		assert.True(t, slices.ContainsFunc(as[rbacv1.Role](t, m.find(t, "Role", role)).Rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.Verbs, verb) && slices.Contains(r.ResourceNames, mounted(m))
		}), role)
	}

	const certManager = `{nameOverride: other, xds: {tls: {mode: certManager}}}`
	m = render(t, withAgent, certManager)
	spec := m.find(t, "Certificate", "other-agent").Object["spec"].(object)
	assert.Equal(t, certs.AgentName, spec["commonName"])
	assert.Equal(t, "other-agent-cert", spec["secretName"])
	assert.Equal(t, "other-agent-cert", as[appsv1.DaemonSet](t, m.find(t, "DaemonSet", "other-agent")).Spec.Template.Spec.Volumes[2].Secret.SecretName)
	assert.Len(t, render(t, certManager).all("Certificate"), len(m.all("Certificate"))-1)
}

func TestWideOutboundNeedsTheClustersNetworks(t *testing.T) {
	t.Parallel()
	pool := func(outbound string) string { return "pools: {default: {options: {outbound: " + outbound + "}}}" }
	for _, wide := range []string{`[0.0.0.0/0]`, `"192.0.2.1, 128.0.0.0/7"`, `[192.0.2.0/24, "2000::/15"]`} {
		_, err := template(t, withAgent, pool(wide))
		assert.ErrorContains(t, err, "in edge.clusterNetworks", wide)
	}
	render(t, withAgent, pool(`[198.0.0.0/8, "2001::/16", 192.0.2.1]`))
	render(t, withAgent, pool(`["::/0"]`), `edge: {clusterNetworks: []}`)
	render(t, withAgent, pool(`["::/0"]`), `edge: {clusterNetworks: ["2001:db8::/32"]}`)
}

func selects(t *testing.T, selector *metav1.LabelSelector, pod corev1.PodTemplateSpec) bool {
	return rig.Must(metav1.LabelSelectorAsSelector(selector))(t).Matches(k8slabels.Set(pod.Labels))
}

func TestNetworkPolicyForAgents(t *testing.T) {
	t.Parallel()
	policy := func(m manifest, name string) networkingv1.NetworkPolicySpec {
		return as[networkingv1.NetworkPolicy](t, m.find(t, "NetworkPolicy", name)).Spec
	}
	m := render(t, withAgent, `networkPolicy: {enabled: true}`)
	own := policy(m, "relay-agent")
	assert.True(t, selects(t, &own.PodSelector, m.pod(t, "agent")))
	assert.Equal(t, []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, own.PolicyTypes)
	assert.Empty(t, own.Ingress)
	assert.True(t, selects(t, policy(m, "relay-controller").Ingress[0].From[1].PodSelector, m.pod(t, "agent")))

	m = render(t, withAgent, hostNetwork, `networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}]}`)
	own = policy(m, "relay-agent")
	require.Len(t, own.Ingress, 1)
	assert.Len(t, own.Ingress[0].From, 1)
	assert.Equal(t, 8000, own.Ingress[0].Ports[0].Port.IntValue())
}

// The alerts and the dashboard select by job, which is the PodMonitor's name.
func TestAgentsAreScrapedInAJobOfTheirOwn(t *testing.T) {
	t.Parallel()
	m := render(t, withAgent, withAlerts)
	for component, want := range map[string]string{"controller": "relay", "edge": "relay", "agent": "relay-agent"} {
		var jobs []string
		for _, monitor := range m.all("PodMonitor") {
			var selector metav1.LabelSelector
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(monitor.Object["spec"].(object)["selector"].(object), &selector))
			if selects(t, &selector, m.pod(t, component)) {
				jobs = append(jobs, monitor.GetName())
			}
		}
		assert.Equal(t, []string{want}, jobs, component)
	}
}

func TestOutboundIsAListOrText(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		`[192.0.2.0/24, "2001:db8::1"]`: "192.0.2.0/24,2001:db8::1", `"192.0.2.1, 192.0.2.2"`: "192.0.2.1, 192.0.2.2",
		`[]`: "off", `[""]`: "off", `""`: "off", `off`: "off", `"off"`: "off",
	} {
		assert.Equal(t, want, render(t, withAgent, "pools: {default: {options: {outbound: "+value+"}}}").poolSetting(t, "options", "outbound"), value)
	}
	assert.Subset(t, render(t, `edge: {clusterNetworks: [198.18.0.0/15, "2001:db8::/32"]}`).args(t, "edge"),
		[]string{"--cluster-networks=198.18.0.0/15", "--cluster-networks=2001:db8::/32"})
}

func TestValuesThatTheGamesSideCannotWorkWith(t *testing.T) {
	t.Parallel()
	const outbound, kernel = `options: {outbound: 192.0.2.1}`, `options: {tcp-path: kernel}`
	for values, want := range map[string]string{
		`pools: {default: {options: {agent: true}}}`:                                                 "pools.default.options.agent needs agent.enabled",
		`pools: {default: {options: {agent: "true"}}}`:                                               "pools.default.options.agent needs agent.enabled",
		`pools: {default: {` + kernel + `}}`:                                                         "pools.default.options.tcp-path=kernel needs edge.offload",
		`{edge: {offload: on}, pools: {web: {ports: 8443, nameTemplate: "{name}", ` + kernel + `}}}`: "can't be used with pools.web.nameTemplate",
		`pools: {default: {` + outbound + `}}`:                                                       "pools.default.options.outbound needs agent.enabled, or edge.sidecarKeySecret",
		`pools: {default: {protocols: tcp, ` + outbound + `}}`:                                       "pools.default.options.outbound is for UDP",
		`pools: {one: {ports: 7777, tokenSize: 8, ` + outbound + `}}`:                                "can't be used with pools.one.tokenSize",

		`{agent: {enabled: true}, pools: {default: {options: {agent: true, sidecar: 9000}}}}`: "exclude each other",
		`pools: {one: {ports: 7777, tokenSize: 8, options: {same-port: true}}}`:               "pools.one.options.same-port can't be used",

		`pools: {default: {options: {outbound: master.example.com}}}`: "outbound",
		`pools: {default: {options: {tcp-path: bpf}}}`:                "tcp-path",
		`edge: {clusterNetworks: [pods]}`:                             "clusterNetworks",
		`agent: {maxSurge: 0}`:                                        "maxSurge",
		`agent: {maxSurge: 0%}`:                                       "maxSurge",
		`agent: {translate: on}`:                                      "translate",
		`agent: {hostNetwork: true}`:                                  "hostNetwork",
		`agent: {extraArgs: ["--admin=:1"]}`:                          "agent.extraArgs can't have --admin",
		`agent: {extraArgs: [--netns=/a]}`:                            "agent.extraArgs can't have --netns",
		`agent: {extraArgs: [--drain-timeout, 1h]}`:                   "set agent.drainTimeout",
		`agent: {podLabels: {gameserver.relay/edge: relay}}`:          "agent.podLabels can't have",
	} {
		_, err := template(t, values)
		assert.ErrorContains(t, err, want, values)
	}
	render(t, `pools: {default: {options: {agent: false, same-port: true, tcp-path: splice, outbound: off}}}`)
}

func TestOutboundWarnsWithoutTheHostNetwork(t *testing.T) {
	t.Parallel()
	install := func(values string) []string {
		return warnings(rig.Must(helm(t, []string{"install", "relay", chart, "--dry-run=client"}, withAgent, `pools: {default: {options: {outbound: 192.0.2.1}}}`, values))(t))
	}
	assert.Contains(t, strings.Join(install(""), ""), "outbound has no effect without edge.hostNetwork")
	assert.Empty(t, install(hostNetwork))
}
