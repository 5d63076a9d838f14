package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

func TestCertificateIsJudgedByItsWorstEdge(t *testing.T) {
	const day = 24 * time.Hour
	edge := func(name string, age, left time.Duration, refusal string) reading {
		c := api.Certificate{Name: "secret:a/b", ID: "c0ffee", Hosts: []string{"a", "b", "c"}, MoreHosts: 1, NotBefore: time.Now().Add(-age), NotAfter: time.Now().Add(left), Error: refusal}
		routes := []api.Route{{Port: 1, Certificates: []api.Certificate{c}}, {Port: 2, Certificates: []api.Certificate{c}}}
		return reading{name: name, edge: api.Edge{Ready: true}, routes: routes}
	}
	good := edge("good", day, 89*day, "")
	for want, other := range map[string]reading{
		`\nError: the certificate secret:a/b on x expired at `:        edge("x", 90*day, -day, ""),
		`\nError: .* on x isn't valid until `:                         edge("x", -day, 91*day, ""),
		`\nWarning: .* on x expires at .* should have been renewed`:   edge("x", 80*day, 10*day, ""),
		`\nWarning: .* on x has a new version that was refused.*: no`: edge("x", 0, 90*day, "no"),
		`\nsecret:a/b +c0ffee +a,b \+2 +\S+Z +47h +2\n`:               edge("x", 4*day, 2*day, ""),
	} {
		for _, s := range []sample{{good, other}, {other, good}} {
			assert.Regexp(t, want, s.since(nil, remote.Components{}, "").tables())
		}
	}
	healthy := sample{edge("six days", 4*day, 2*day, ""), edge("ten years", 3285*day, 365*day, "")}
	assert.Empty(t, healthy.since(nil, remote.Components{}, "").lines())
}
