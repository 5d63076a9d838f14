package discovery

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/route"
)

func FuzzParseKruiseConf(f *testing.F) {
	f.Add(`[{"name":"PortProtocols","value":"80,7777/UDP,8000/TCPUDP"},{"name":"Fixed","value":"true"}]`)
	f.Add(`[{"name":"ContainerPorts","value":"game:25565/TCP"},{"name":"Ports","value":"1,"},{"name":"Protocol","value":"SCTP"}]`)
	f.Add(`[{"name":"Fixed","value":true}]`)
	f.Fuzz(func(t *testing.T, text string) {
		conf, _ := parseKruiseConf(text)
		seen := map[Port]bool{}
		for _, p := range conf.ports {
			require.NotZero(t, p.Number)
			require.LessOrEqual(t, p.Protocol, route.TCP)
			require.False(t, seen[p])
			seen[p] = true
		}
	})
}
