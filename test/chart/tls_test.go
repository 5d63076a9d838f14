package chart

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gameserver.relay/relay/test/rig"
)

const (
	poolCertificate    = `pools: {default: {options: {tls-secret: play-tls}}}`
	tenantCertificates = `pools: {default: {allowTlsSecrets: true}}`
)

func TestControllerMayReadOnlyThePoolsSecrets(t *testing.T) {
	t.Parallel()
	grants := func(values ...string) manifest {
		m := render(t, values...)
		return slices.Concat(m.all("ClusterRole"), m.all("Role"))
	}
	plain := grants()
	assert.Equal(t, plain, grants(tenantCertificates, `pools: {default: {options: {tls-secret: "off"}}}`))

	added := map[string][]rbacv1.PolicyRule{}
	for _, role := range grants(`pools: {default: {options: {tls-secret: [rsa, certs/shared, edge/ecdsa]}}, web: {ports: 8443, options: {tls-secret: "rsa, web"}}}`) {
		if !slices.ContainsFunc(plain, func(old *unstructured.Unstructured) bool { return assert.ObjectsAreEqual(old, role) }) {
			added[role.GetNamespace()] = as[rbacv1.Role](t, role).Rules
		}
	}
	rules := func(names ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"list", "watch"}, ResourceNames: names}}
	}
	assert.Equal(t, map[string][]rbacv1.PolicyRule{"edge": rules("rsa", "ecdsa", "web"), "certs": rules("shared")}, added)
}

func TestOldEdgeHasTimeForItsTLSConnections(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		values []string
		drain  string
		grace  int64
	}{
		{[]string{hostNetwork}, "0s", 15},
		{[]string{hostNetwork, poolCertificate}, "30m", 1815},
		{[]string{hostNetwork, tenantCertificates}, "30m", 1815},
		{[]string{hostNetwork, poolCertificate, `edge: {drainTimeout: 2h}`}, "2h", 7215},
		// Without a take-over, the next edge can't start until this one has gone.
		{[]string{hostNetwork, poolCertificate, `edge: {state: {enabled: false}}`}, "0s", 15},
	} {
		pod := render(t, c.values...).pod(t, "edge").Spec
		edge := pod.Containers[0]
		assert.Contains(t, edge.Args, "--drain-timeout="+c.drain, c.values)
		assert.Equal(t, c.grace, *pod.TerminationGracePeriodSeconds, c.values)

		// The new edge answers this on the port that it has taken over, so the kubelet doesn't end the old one.
		assert.Equal(t, "127.0.0.1", edge.LivenessProbe.HTTPGet.Host)
		assert.Nil(t, edge.LivenessProbe.TerminationGracePeriodSeconds)
	}
	notes := rig.Must(helm(t, []string{"install", "relay", chart, "--dry-run=client"}, hostNetwork, poolCertificate, `edge: {drainTimeout: 0s}`))(t)
	require.Len(t, warnings(notes), 1)
	assert.Contains(t, notes, "resets the connections on which the edges end TLS")
}

func TestTLSValuesReachTheBinary(t *testing.T) {
	t.Parallel()
	m := render(t, `{edge: {tlsMaxHandshakes: 64, tlsHandshakeTimeout: 3s}, pools: {default: {ports: 8443, nameTemplate: "*.{name}.example.com",
		defaultServer: games/lobby-0, allowTlsSecrets: true, options: {tls-secret: [a, b], tls-alpn: [h2, http/1.1]}}}}`)
	assert.Subset(t, m.args(t, "edge"), []string{"--tls-max-handshakes=64", "--tls-handshake-timeout=3s"})
	assert.Contains(t, m.config(t), "allow-tls-secrets: true")
	assert.Contains(t, m.config(t), "default-server: games/lobby-0")
}

func TestConflictingTLSValues(t *testing.T) {
	t.Parallel()
	for message, values := range map[string][]string{
		"never sent in plain text":         {poolCertificate, `xds: {tls: {mode: disabled}}`},
		"carries no TCP":                   {tenantCertificates, `pools: {default: {protocols: udp}}`},
		"can't be relay-controller-tls":    {`pools: {default: {options: {tls-secret: relay-controller-tls}}}`},
		"defaultServer needs nameTemplate": {`pools: {default: {defaultServer: games/lobby}}`},
	} {
		_, err := template(t, values...)
		assert.ErrorContains(t, err, message)
	}
}
