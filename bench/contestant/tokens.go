package contestant

import (
	"encoding/base64"
	"fmt"
	"strings"

	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/bench/load"
)

// plainRelay takes a token workload's packets on a route that ignores their
// tokens, which it can only if they all lead to one server.
func plainRelay(name, binary string) Contestant {
	c := relay(name, binary)
	start := c.Start
	c.Can = func(p Plan) bool { return p.Tokens > 0 && p.Servers == 1 }
	c.Start = func(l *lab.Lab, p Plan) (*Running, error) {
		p.Tokens = 0
		return start(l, p)
	}
	return c
}

// tokensOf lists the tokens of a server's players, in YAML.
func (p Plan) tokensOf(server int) string {
	var tokens []string
	for player := server; player < p.Tokens; player += p.Servers {
		token := load.Token(player)
		tokens = append(tokens, "'"+base64.StdEncoding.EncodeToString(token[:])+"'")
	}
	return "[" + strings.Join(tokens, ", ") + "]"
}

func relayTokenRoutes(p Plan) string {
	var b strings.Builder
	for i := range p.Servers {
		fmt.Fprintf(&b, "  - {protocol: udp, listen: %d, to: '%s', token-at: suffix, strip-token: true, tokens: %s}\n",
			p.public(i).Port(), lab.ServerAddr(i), p.tokensOf(i))
	}
	return b.String()
}

// quilkinFilters has the faster of Quilkin's two routers.
const quilkinFilters = `filters:
  - name: quilkin.filters.capture.v1alpha1.Capture
    config: {suffix: {size: %d, remove: true}}
  - name: quilkin.filters.token_router.v1alpha1.HashedTokenRouter
`

func quilkinTokenRoutes(p Plan) string {
	var b strings.Builder
	fmt.Fprintf(&b, quilkinFilters+"clusters:\n  - endpoints:\n", load.TokenSize)
	for i := range p.Servers {
		fmt.Fprintf(&b, "      - {address: '%s', metadata: {quilkin.dev: {tokens: %s}}}\n", lab.ServerAddr(i), p.tokensOf(i))
	}
	return b.String()
}
