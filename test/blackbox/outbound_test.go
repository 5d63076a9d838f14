package blackbox

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/wire/encap"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

// withOutbound runs a test through a sidecar and through an agent. The players' host has every address that
// the tests send to, and the edge's host routes, so a datagram that isn't captured arrives too, from the Pod's own.
func withOutbound(t *testing.T, test func(t *testing.T, bed *outboundBed)) {
	t.Helper()
	t.Parallel()
	for _, name := range []string{"sidecar", "agent"} {
		t.Run(name, func(t *testing.T) {
			if name == "agent" {
				needRoot(t)
			}
			inTestbed(t, false, func(t *testing.T, inner *testbed) {
				bed := &outboundBed{testbed: inner, start: inner.startSidecar, game: inner.server("[::]:7000")}
				if name == "agent" {
					bed.start = inner.startAgent
				}
				require.NoError(t, errors.Join(netns.Sysctl("ipv4/ip_forward", "1"), netns.IP("route add default via 198.18.0.2", "route add 2001:db8::/32 via fd00::2")))
				for _, addr := range []string{"203.0.113.1", "198.51.100.1", "10.9.9.9", "2001:db8::1"} {
					require.NoError(t, bed.players.IP("address add "+addr+" dev lo"))
				}
				bed.beside = bed.start()
				bed.edge = bed.serveFile(nil, "--sidecar-key-file", rig.TempFile(t, rig.Key), "--cluster-networks", "198.51.100.0/24")
				test(t, bed)
			})
		})
	}
}

type outboundBed struct {
	*testbed
	edge   rig.Configured
	start  func(args ...string) *rig.Relay
	beside *rig.Relay // the sidecar or the agent
	game   *rig.UDP
}

// allow gives the game a route in each family, and waits until its Pod has accepted the first.
func (bed *outboundBed) allow(options string) {
	route := "{protocol: udp, listen: %d, to: '%s', sidecar: true, " + options + "}"
	bed.edge.SetRoutes(fmt.Sprintf(route, 20000, game), fmt.Sprintf(route, 20006, "[fd00:1::2]:7000"))
	rig.Eventually(bed.t, "the Pod to accept the offer", func() bool { return bed.edge.Routes()[0].Outbound.Accepted })
}

// waitSource waits until what the game sends to a host arrives from an address.
func (bed *outboundBed) waitSource(outside *rig.UDP, want netip.AddrPort) {
	bed.t.Helper()
	bed.game.SendUntil(outside.Addr(), outside, "a datagram from "+want.String(), func(from netip.AddrPort) bool { return from == want })
}

func TestGameSendsFromItsPublicAddress(t *testing.T) {
	withOutbound(t, func(t *testing.T, bed *outboundBed) {
		bed.setMTU(bed.pods, "pods", 1500)
		bed.allow("outbound: [0.0.0.0/0, '::/0']")
		for address, public := range map[string]netip.AddrPort{"203.0.113.1:27011": edgeAddr, "[2001:db8::1]:27011": edgeAddr6} {
			master := bed.udp(bed.players, address)
			bed.waitSource(master, public)
			for _, size := range []int{0, 1400, 30_000} {
				bed.game.Send(master.Addr(), randomBytes(size))
				assert.Equal(t, public, master.Expect(randomBytes(size)))
			}
			assert.Equal(t, master.Addr(), unmapped(master.RoundTrip(public, bed.game, "the answer")))
			master.ExpectNothing()
		}
		assert.GreaterOrEqual(t, bed.edge.Metric("relay_outbound_packets_total"), 8)

		// Players are among the destinations, and their replies are neither limited nor sent twice.
		sent, player := bed.edge.Metric("relay_outbound_packets_total"), bed.player()
		for i := range 400 {
			player.RoundTrip(edgeAddr, bed.game, randomBytes(10*i))
		}
		player.ExpectNothing()
		assert.Equal(t, sent, bed.edge.Metric("relay_outbound_packets_total"))
		assert.Zero(t, bed.edge.Metric("relay_drops_total"))
	})
}

func TestOnlyListedDestinationsGetThePublicAddress(t *testing.T) {
	withOutbound(t, func(t *testing.T, bed *outboundBed) {
		public, private, inCluster := bed.udp(bed.players, "203.0.113.1:1"), bed.udp(bed.players, "10.9.9.9:1"), bed.udp(bed.players, "198.51.100.1:1")
		own := rig.ListenUDP(t, "198.18.0.1:1")
		bed.allow("outbound: 0.0.0.0/0")
		bed.waitSource(public, edgeAddr)
		for _, internal := range []*rig.UDP{private, inCluster} {
			bed.game.Send(internal.Addr(), "as before")
			assert.Equal(t, rig.Addr(game), internal.Expect("as before"))
		}
		other := bed.server(pod(7001))
		other.Send(public.Addr(), "from another port")
		assert.Equal(t, other.Addr(), public.Expect("from another port"))
		bed.game.Send(own.Addr(), "to the edge's host")
		bed.edge.WaitMetric(1, "relay_drops_total", "outbound_denied")

		bed.allow("outbound: [0.0.0.0/0, 10.9.9.9, 198.51.100.0/24, 198.18.0.1], deny: 203.0.113.0/24")
		for _, listed := range []*rig.UDP{private, inCluster, own} {
			bed.waitSource(listed, edgeAddr)
		}
		bed.game.Send(public.Addr(), "its answer would be denied")
		bed.edge.WaitMetric(2, "relay_drops_total", "outbound_denied")

		bed.edge.SetRoutes("{protocol: udp, listen: 20000, to: '" + game + "', sidecar: true}")
		bed.waitSource(private, rig.Addr(game))
		bed.allow("outbound: 0.0.0.0/0")
		bed.beside.Stop()
		assert.Empty(t, bed.traces())
	})
}

func TestOutboundHasARate(t *testing.T) {
	withOutbound(t, func(t *testing.T, bed *outboundBed) {
		master := bed.udp(bed.players, "203.0.113.1:1")
		bed.allow("outbound: 203.0.113.1, outbound-rate: 5")
		start := time.Now()
		for range 100 {
			bed.game.Send(master.Addr(), "flood")
		}
		rig.Eventually(t, "each datagram to have an outcome", func() bool {
			return bed.edge.Metric("relay_outbound_packets_total")+bed.edge.Metric("relay_drops_total", "outbound_rate")+bed.beside.Metric("relay_drops_total", "outbound_rate") == 100
		})
		sent := bed.edge.Metric("relay_outbound_packets_total")
		assert.GreaterOrEqual(t, sent, 5)
		assert.LessOrEqual(t, float64(sent), 5+5*time.Since(start).Seconds())
	})
}

func TestOutboundOutlivesRestartsWithoutALeak(t *testing.T) {
	withOutbound(t, func(t *testing.T, bed *outboundBed) {
		master := bed.udp(bed.players, "203.0.113.1:1")
		bed.allow("outbound: 203.0.113.1")
		bed.beside.Kill()
		bed.start()
		bed.game.SendUntil(master.Addr(), master, "the edge to renew its offer", onlyFrom(t, edgeAddr))
	})
}

// A tenant has its namespace's key, and so can speak for its sidecar.
func TestEdgeChecksWhatAPodSends(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		tenant, outside := bed.server(sidecarPort.String()), bed.player()
		edge := bed.serveFile([]string{"{protocol: udp, listen: 20000, to: '" + game + "', sidecar: true, outbound: 203.0.113.1}"}, "--sidecar-key-file", rig.TempFile(t, rig.Key))
		codec := encap.NewMessageCodec([]encap.Key{rig.Key}, time.Time{})
		payload, from := tenant.Next("an offer")
		offer := rig.Must(codec.Decode([]byte(payload), sidecarPort.Addr(), time.Now()))(t)
		message := string(codec.Encode(&encap.Message{Type: encap.Outbound, ID: offer.ID, Player: outside.Addr()}, sidecarPort.Addr(), time.Now()))
		tenant.Send(from, message)
		edge.WaitMetric(1, "relay_drops_total", "outbound_denied")
		tenant.Send(from, message)
		bed.server(pod(0)).Send(from, message)
		edge.WaitMetric(2, "relay_drops_total", "bad_message")
		outside.ExpectNothing()
		assert.False(t, edge.Routes()[0].Outbound.Accepted)
	})
}

func TestOutboundIsRefusedWhereItCanNeverApply(t *testing.T) {
	for want, options := range map[string]string{
		"outbound needs a sidecar":       "protocol: udp, outbound: 203.0.113.1",
		"for a route with UDP":           "protocol: tcp, sidecar: true, outbound: 203.0.113.1",
		"leads to one server":            "protocol: udp, sidecar: true, outbound: 203.0.113.1, balance: hash",
		"has no effect without outbound": "protocol: udp, sidecar: true, outbound-rate: 5",
		"is not an address":              "protocol: udp, sidecar: true, outbound: master.example.com",
	} {
		file := rig.TempFile(t, rig.RoutesFile("{listen: 20000, to: '"+game+"', "+options+"}"))
		out, err := rig.Command(t.Context(), "config", "validate", file, "--", "--sidecar-key-file", "key").CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), want)
	}
}

func TestHeartbeatsGoOnAfterTheEdgeHasLostTheMastersSession(t *testing.T) {
	withOutbound(t, func(t *testing.T, bed *outboundBed) {
		master := bed.udp(bed.players, "203.0.113.1:1")
		bed.allow("outbound: 203.0.113.1")
		bed.waitSource(master, edgeAddr)
		master.RoundTrip(edgeAddr, bed.game, "challenge")
		bed.edge.Kill()
		bed.edge = bed.serveFile(nil, "--sidecar-key-file", rig.TempFile(t, rig.Key))
		bed.allow("outbound: 203.0.113.1")
		bed.waitSource(master, edgeAddr)
	})
}
