package chart

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"gameserver.relay/relay/test/rig"
)

func everything(t *testing.T) string {
	return string(rig.Must(os.ReadFile("testdata/everything.yaml"))(t))
}

// eachExample runs a test with the defaults, with everything set, and with each provider's values.
func eachExample(t *testing.T, test func(t *testing.T, values string)) {
	examples := map[string]string{"defaults": "", "everything": everything(t), "agent": withAgent, "plain text": `xds: {tls: {mode: disabled}}`}
	files := rig.Must(filepath.Glob(rig.Path("deploy/examples/providers/*.yaml")))(t)
	require.NotEmpty(t, files)
	for _, file := range files {
		examples[filepath.Base(file)] = string(rig.Must(os.ReadFile(file))(t))
	}
	for name, values := range examples {
		t.Run(name, func(t *testing.T) { test(t, values) })
	}
}

func TestExamplesRender(t *testing.T) {
	eachExample(t, func(t *testing.T, values string) {
		rig.Must(helm(t, []string{"lint", "--strict", chart}, values))(t)
		text := rig.Must(template(t, values))(t)
		assert.Equal(t, text, rig.Must(template(t, values))(t), "a second rendering")

		m := parse(t, text)
		assert.Empty(t, m.all("Secret"))
		for _, object := range m {
			if typed, err := scheme.Scheme.New(object.GroupVersionKind()); err == nil {
				assert.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true))
			}
		}
	})
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		`edge: {offload: always}`:                         "offload",
		`edge: {busyPoll: "200"}`:                         "busyPoll",
		`replicas: 3`:                                     "replicas",
		`edge: {hostnetwork: true}`:                       "hostnetwork",
		`controller: {resources: {limit: {}}}`:            "limit",
		`pools: {default: {protocol: udp}}`:               "protocol",
		`pools: {default: {service: {type: NodePort}}}`:   "type",
		`pools: {default: {options: {forwardWhen: x}}}`:   "forwardWhen",
		`pools: {default: {service: {maxPorts: 2001}}}`:   "maxPorts",
		`pools: {extra: {protocols: udp}}`:                "ports",
		`xds: {tls: {mode: off}}`:                         "mode",
		`image: {repository: ""}`:                         "image.repository is required",
		`image: {repository: "relay:1"}`:                  "image.repository has a tag",
		`nameOverride: a-name-that-is-longer-than-thirty`: "set nameOverride",

		`pools: {default: {ports: 20000-32768}}`:                                    "takes 32768-32768 from the edges' source ports",
		`{pools: {high: {ports: 40000-40009}}, edge: {reservedPorts: 40000-40008}}`: "edge.reservedPorts",
		`pools: {default: null}`:                                                    "pools is empty",
		`pools: {Big: {ports: 30000}}`:                                              "pools.Big: a pool's name",
		`pools: {default: {ports: 20999-20000}}`:                                    "pools.default.ports must be",
		`pools: {default: {ports: 65000-65536}}`:                                    "pools.default.ports must be",
		`pools: {extra: {ports: 20999-21100}}`:                                      "pools.default.ports and pools.extra.ports overlap",
		`pools: {all: {ports: 19000-22000}}`:                                        "pools.all.ports and pools.default.ports overlap",
		`pools: {default: {ports: 7000-8000}}`:                                      "pools.default.ports contains adminPort",
		`adminPort: 20000`:                                                          "pools.default.ports contains adminPort",
		`pools: {web: {ports: 443}}`:                                                "pools.web.ports starts below 1024",
		`pools: {default: {service: {maxPorts: 333, maxServices: 3}}}`:              "pools.default.ports has more than the 999",
		`pools: {default: {publicAddresses: [a], service: {class: b}}}`:             "pools.default.publicAddresses and pools.default.service",
		`{watchNamespaces: [a], pools: {default: {namespaces: {b: 0}}}}`:            "pools.default.namespaces has b",
		`{controller: {selector: a}, pools: {default: ~, b: {ports: 9000}}}`:        "controller.selector",

		`edge: {kind: DaemonSet, hostNetwork: true}`:                               "edge.hostNetwork needs pools.default.publicAddresses",
		`{edge: {hostNetwork: true}, pools: {default: {publicAddresses: [a]}}}`:    "edge.hostNetwork needs edge.kind=DaemonSet",
		`edge: {kind: DaemonSet, autoscaling: {enabled: true}}`:                    "edge.autoscaling.enabled needs edge.kind=Deployment",
		`edge: {autoscaling: {enabled: true, minReplicas: 11}}`:                    "edge.autoscaling.minReplicas",
		`edge: {autoscaling: {enabled: true}, resources: {requests: {cpu: null}}}`: "needs edge.resources.requests.cpu",
		`edge: {updateStrategy: {type: OnDelete}}`:                                 "edge.updateStrategy.type=OnDelete",
		`edge: {extraArgs: ["--admin=:20000"]}`:                                    "edge.extraArgs can't have --admin",
		`controller: {podLabels: {gameserver.relay/edge: relay}}`:                  "controller.podLabels can't have",
		`sources: {agones: false}`:                                                 "sources has no kind",
		`pools: {default: {requestablePorts: 25565}}`:                              "requestablePorts must be among",
		`pools: {default: {options: {dedicated: true}}}`:                           "need pools.default.dedicated",
		`pools: {default: {dedicated: {}, options: {on-address-loss: Delete}}}`:    "allowDelete",
		`xds: {port: 8000}`: "adminPort and xds.port",
		`xds: {tls: {certManager: {issuerRef: {name: ca}}}}`:            "needs xds.tls.mode=certManager",
		`{podMonitor: {enabled: true}, networkPolicy: {enabled: true}}`: "needs networkPolicy.metricsFrom",

		`prometheusRule: {enabled: true}`:                                                           "needs podMonitor.enabled, or a prometheusRule.selector",
		`prometheusRule: {selector: "job=relay"}`:                                                   "selector",
		`prometheusRule: {alertLabels: {a.b/c: d}}`:                                                 "a.b/c",
		`prometheusRule: {alerts: {RelaySlow: {threshold: 5ms}}}`:                                   "threshold",
		`prometheusRule: {alerts: {RelaySlow: {for: 1.5m}}}`:                                        "RelaySlow",
		`prometheusRule: {enabled: true, selector: a="b", alerts: {Slow: {for: 1m}}}`:               "has Slow, which is none of RelayDroppingPackets, ",
		`prometheusRule: {enabled: true, selector: a="b", alerts: {RelayNoLeader: {threshold: 1}}}`: "RelayNoLeader takes no threshold",
	} {
		_, err := template(t, values)
		assert.ErrorContains(t, err, want, values)
	}
	_, err := template(t, hostNetwork, `edge: {state: {enabled: false}, updateStrategy: {rollingUpdate: {maxSurge: 1}}}`)
	assert.ErrorContains(t, err, "edge.updateStrategy.rollingUpdate.maxSurge")
}

func TestValuesAtTheLimitsAreAccepted(t *testing.T) {
	for _, values := range []string{
		`{pools: {below: {ports: 8001-19999}, above: {ports: 21000-40999}}, edge: {reservedPorts: 32768-40999}}`,
		`pools: {default: {service: {maxPorts: 250, maxServices: 4}}}`,
		`{pools: {web: {ports: 443}}, edge: {podSecurityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "443"}]}}}`,
		`image: {repository: "localhost:5000/relay"}`,
	} {
		_, err := template(t, values)
		assert.NoError(t, err, values)
	}
}

func TestDefaultPoolCanBeRemoved(t *testing.T) {
	config := render(t, `pools: {default: null, other: {ports: 20000-20009}}`).config(t)
	assert.Contains(t, config, "other:")
	assert.NotContains(t, config, "default:")
}

func TestCRDIsKeptOrSkipped(t *testing.T) {
	crd := render(t).find(t, "CustomResourceDefinition", "relayports.gameserver.relay")
	assert.Equal(t, "keep", crd.GetAnnotations()["helm.sh/resource-policy"])
	assert.Empty(t, render(t, `crd: {install: false}`).all("CustomResourceDefinition"))
}

func TestNumericImageTag(t *testing.T) {
	assert.Equal(t, "relay:1234567", render(t, everything(t)).pod(t, "edge").Spec.Containers[0].Image)
}
