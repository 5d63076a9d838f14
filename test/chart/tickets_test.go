package chart

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"gameserver.relay/relay/test/rig"
)

const ticketsOnOnePort = `pools: {default: {ports: 7777, tickets: true}}`

func TestOnlyAnInstallWithTicketsMayTouchTheirKey(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, rig.Must(template(t))(t), "ticket-key")

	m := render(t, ticketsOnOnePort, `{xds: {tls: {mode: certManager}}, edge: {peers: {enabled: false}}}`)
	rule := func(names []string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: verbs, ResourceNames: names}
	}
	key := []string{"relay-ticket-key"}
	assert.Subset(t, as[rbacv1.Role](t, m.find(t, "Role", "relay-controller")).Rules, []rbacv1.PolicyRule{rule(key, "list", "watch"), rule(nil, "create")})
	assert.Contains(t, as[rbacv1.Role](t, m.find(t, "Role", "relay-cleanup")).Rules, rule(key, "get", "delete"))
	assert.Empty(t, m.all("Secret"), "a key from a template would drift")
	assert.Contains(t, m.config(t), "tickets: true")
	for _, volume := range m.pod(t, "edge").Spec.Volumes {
		assert.False(t, volume.Secret != nil && slices.Contains(key, volume.Secret.SecretName))
	}
}

func TestSelfTestGetsTheTicketKeyOnlyIfItMust(t *testing.T) {
	t.Parallel()
	pod := render(t, ticketsOnOnePort).selfTest(t).Spec
	assert.Contains(t, pod.Containers[0].Args, "--ticket-key-file=/etc/relay/tickets/keys")
	assert.Equal(t, "relay-ticket-key", pod.Volumes[0].Secret.SecretName)

	other := render(t, ticketsOnOnePort, `pools: {open: {ports: 30000-30001}}`).selfTest(t)
	assert.Equal(t, "open", other.Labels["gameserver.relay/pool"])
	assert.Len(t, other.Spec.Volumes, 1)
}

func TestNotesExplainTheTicketKey(t *testing.T) {
	t.Parallel()
	notes := rig.Must(helm(t, []string{"install", "relay", chart, "--dry-run=client"}, ticketsOnOnePort, `xds: {tls: {mode: disabled}}`))(t)
	assert.Contains(t, notes, "relay ticket key --for games --namespace edge --name relay")
	require.Len(t, warnings(notes), 1)
	assert.Contains(t, notes, "gets the ticket keys")
}

func TestValuesThatConflictWithTickets(t *testing.T) {
	t.Parallel()
	for message, pool := range map[string]string{
		"tickets and pools.default.tokenSize":    `tokenSize: 16`,
		"tickets and pools.default.nameTemplate": `nameTemplate: "/{name}"`,
		"with pools.default.dedicated":           `dedicated: {}`,
		"to check its ticket":                    `options: {tcp-path: kernel}`,
		"requestablePorts can't be used":         `requestablePorts: 7777`,
		"same-port can't be used":                `options: {same-port: true}`,
	} {
		_, err := template(t, ticketsOnOnePort, `edge: {offload: auto}`, "pools: {default: {"+pool+"}}")
		assert.ErrorContains(t, err, message)
	}
}

func TestLockedRangeHasNoOutbound(t *testing.T) {
	t.Parallel()
	_, err := template(t, `agent: {enabled: true}`, `pools: {default: {ports: 7000-7009, tickets: true, options: {outbound: 192.0.2.0/24}}}`)
	assert.ErrorContains(t, err, "tickets can't be used with pools.default.options.outbound")
}
