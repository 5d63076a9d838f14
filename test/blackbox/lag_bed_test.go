package blackbox

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/status"
	"gameserver.relay/relay/internal/tool/verdict"
	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

const (
	gameTick = 20 * time.Millisecond

	// The player in question has a host of their own, and so has the edge that a moved player comes through.
	laggingIP = "198.18.2.2"
	viaAdmin  = "127.0.0.1:8001"
)

// The games of a lagBed, in the order of their ports.
var lagGames = []string{"ticking", "answering", "on-input", "stream"}

// lagBed is a testbed in which one player, and three others, play each of lagGames.
type lagBed struct {
	*testbed
	lagging *netns.Host
	link    *netns.Link                // may be nil
	via     *rig.Relay                 // may be nil
	dialled atomic.Pointer[netip.Addr] // by the lagging player
}

// newLagBed puts a link on one leg at most. So if the link's goroutines are slow, they delay the leg that is to be named anyway.
func newLagBed(t *testing.T, inner *testbed, leg verdict.Result, moved bool) *lagBed {
	if tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0); err != nil || tun.Close() != nil {
		rig.Lack(t, "access to /dev/net/tun")
	}
	allowPings(t)
	bed := &lagBed{testbed: inner, lagging: newHost(t, "lagging", 2)}
	switch leg {
	case verdict.PlayerToEdge:
		bed.replaceVeth(bed.lagging, "lagging", "198.18.2")
	case verdict.EdgeToServer:
		bed.replaceVeth(bed.pods, "pods", "198.18.1")
	}
	var routes, args []string
	for i, name := range lagGames[:3] {
		routes = append(routes, fmt.Sprintf("{name: %s, protocol: udp, listen: %d, to: '%s'}", name, 20000+i, pod(7000+i)))
	}
	if moved {
		args = bed.startVia(routes, leg)
	} else {
		path := map[bool]string{false: "splice", true: "kernel"}[bed.offload]
		routes = append(routes, fmt.Sprintf("{name: stream, protocol: tcp, listen: 20003, to: '%s', tcp-path: %s}", pod(7003), path))
	}
	bed.serveFile(routes, append(args, "--workers", "1")...)
	bed.dialled.Store(new(edgeAddr.Addr()))
	bed.playUDP()
	if !moved {
		bed.playTCP()
	}
	bed.awaitPaths(moved)
	return bed
}

func allowPings(t *testing.T) { require.NoError(t, netns.Sysctl("ipv4/ping_group_range", "0 0")) }

func (bed *lagBed) replaceVeth(h *netns.Host, name, prefix string) {
	require.NoError(bed.t, netns.IP("link delete "+name))
	bed.addLink(h, name, prefix)
	require.NoError(bed.t, h.IP("route add default via "+prefix+".1"))
}

func (bed *lagBed) addLink(h *netns.Host, name, prefix string) {
	bed.link = rig.Must(h.NewLink(name, prefix))(bed.t)
	bed.t.Cleanup(bed.link.Close)
}

// startVia starts the second edge, and returns the flags of the first.
func (bed *lagBed) startVia(routes []string, leg verdict.Result) []string {
	t, host, prefix := bed.t, newHost(bed.t, "via", 3), "198.18.3"
	require.NoError(t, netns.Sysctl("ipv4/ip_forward", "1"))
	if leg == verdict.EdgeToEdge {
		prefix = "198.18.4"
		bed.addLink(host, "hop", prefix)
	}
	flags := func(self, other string) []string {
		return []string{"--peer-listen", prefix + self + ":9358", "--peers", prefix + other + ":9358", "--peer-key-file", rig.TempFile(t, rig.Key)}
	}
	forwardPort(t, host, viaAdmin)
	bed.on(host, func() {
		bed.via = rig.StartAt(t, viaAdmin, append(flags(".2", ".1"), "serve", "--workers", "1", "--config", rig.TempFile(t, rig.RoutesFile(routes...)))...)
	})
	return flags(".1", ".2")
}

// forwardPort does what kubectl port-forward does, for a loopback address of a host.
func forwardPort(t *testing.T, h *netns.Host, addr string) {
	l := rig.ListenTCP(t, addr)
	go func() {
		for {
			outer, err := l.Accept()
			if err != nil {
				return
			}
			var inner net.Conn
			if h.Do(func() (err error) { inner, err = net.Dial("tcp", addr); return err }) != nil {
				outer.Close()
				continue
			}
			go func() { _, _ = io.Copy(inner, outer); inner.Close() }()
			go func() { _, _ = io.Copy(outer, inner); outer.Close() }()
		}
	}()
}

// everyTick calls f until the test ends.
func everyTick(t *testing.T, f func()) {
	go func() {
		for ticks := time.Tick(gameTick); t.Context().Err() == nil; <-ticks {
			f()
		}
	}()
}

func (bed *lagBed) playUDP() {
	payload := []byte("state")
	for i, name := range lagGames[:3] {
		server, players := bed.server(pod(7000+i)), new(sync.Map)
		go func() {
			for buffer := make([]byte, 100); ; {
				_, from, err := server.ReadFromUDPAddrPort(buffer)
				if err != nil {
					return
				}
				if name == "ticking" {
					players.Store(from, nil)
				} else {
					_, _ = server.WriteToUDPAddrPort(payload, from)
				}
			}
		}()
		everyTick(bed.t, func() {
			for player := range players.Range {
				_, _ = server.WriteToUDPAddrPort(payload, player.(netip.AddrPort))
			}
		})
		for n, player := range []*rig.UDP{bed.udp(bed.lagging, laggingIP+":0"), bed.player(), bed.player(), bed.player()} {
			random := rand.New(rand.NewPCG(2, uint64(n)))
			everyTick(bed.t, func() {
				to := edge(20000 + i)
				if n == 0 {
					to = netip.AddrPortFrom(*bed.dialled.Load(), to.Port())
				}
				if name != "on-input" || random.Float64() < 0.4+0.1*float64(n) { // the lagging player is the least active
					_, _ = player.WriteToUDPAddrPort(payload, to)
				}
			})
		}
	}
}

func (bed *lagBed) playTCP() {
	server := bed.tcpServer(pod(7003))
	for _, host := range []*netns.Host{bed.lagging, bed.players} {
		var player *rig.TCP
		bed.on(host, func() {
			player = rig.Dial(bed.t, map[bool]string{true: "198.18.2.1:20003", false: "198.18.0.1:20003"}[host == bed.lagging])
		})
		for _, end := range []*rig.TCP{player, server.Next()} {
			go func() { _, _ = io.Copy(io.Discard, end) }()
			everyTick(bed.t, func() { _, _ = end.Write([]byte("state")) })
		}
	}
}

// awaitPaths waits until the lagging player's sessions travel as the test means them to.
func (bed *lagBed) awaitPaths(moved bool) {
	await := func(what string, want int, ready func(api.Session) bool) {
		rig.Eventually(bed.t, what, func() bool {
			sessions := rig.Must(api.At(bed.relay.Admin()).PlayerSessions(bed.t.Context(), rig.Addr(laggingIP+":0")))(bed.t)
			return len(slices.DeleteFunc(sessions, func(s api.Session) bool { return !ready(s) })) == want
		})
	}
	if !moved {
		await("the sessions", len(lagGames), func(s api.Session) bool { return s.Answered && (s.Path == api.Kernel) == bed.offload })
		return
	}
	bed.relay.WaitMetric(1, "relay_peer_up")
	bed.via.WaitReady().WaitMetric(12, "relay_peer_sessions")
	bed.dialled.Store(new(netip.MustParseAddr("198.18.3.2")))
	await("the sessions to move", 3, func(s api.Session) bool { return s.Via.IsValid() })
}

func (bed *lagBed) status(args ...string) string {
	if bed.via != nil {
		args = append(args, "--admin", viaAdmin)
	}
	out, err := showStatus(bed.t, bed.relay.Admin(), append(args, "--interval", "1500ms")...)
	require.NoError(bed.t, err, out)
	return out
}

// verdicts returns the lagging player's, by game.
func (bed *lagBed) verdicts() map[string]verdict.Verdict {
	var report status.PlayerReport
	require.NoError(bed.t, json.Unmarshal([]byte(bed.status("--player", laggingIP, "-o", "json")), &report))
	verdicts := map[string]verdict.Verdict{}
	for _, server := range report.Servers {
		require.Len(bed.t, server.Sessions, 1)
		verdicts[server.Name] = server.Sessions[0].Verdict
	}
	return verdicts
}

// stalled is how long the edges have been stalled for while they were measured.
func (bed *lagBed) stalled() (seconds float64) {
	for _, edge := range []*rig.Relay{bed.relay, bed.via} {
		if edge != nil {
			seconds += rig.Must(api.At(edge.Admin()).Latency(bed.t.Context(), ""))(bed.t).Workers[0].StalledSeconds
		}
	}
	return seconds
}
