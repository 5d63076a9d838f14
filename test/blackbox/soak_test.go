//go:build soak

package blackbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/test/rig"
)

const (
	warmUp    = time.Minute
	soakPorts = 40
)

// footprint is what a process holds once all its players have gone.
type footprint struct{ heap, resident, descriptors, goroutines int }

func TestSoak(t *testing.T) {
	duration := rig.Must(time.ParseDuration(os.Getenv("SOAK_TIME")))(t)
	inWorld(t, false, func(t *testing.T, w *world) {
		go tellAddresses(w.server(game))
		go echoStreams(w.tcpServer(game))
		sidecar := w.startSidecar("--idle-timeout", "2s")
		edge := w.serveFile(soakRoutes(0), "--idle-timeout", "2s", "--max-sessions", "600", "--offload", "auto",
			"--state-dir", t.TempDir(), "--sidecar-key-file", rig.TempFile(t, rig.Key))
		processes := map[string]*rig.Relay{"edge": edge.Relay, "sidecar": sidecar}

		w.churn(edge, warmUp)
		baselines := map[string]footprint{}
		for name, p := range processes {
			baselines[name] = settled(t, p)
		}
		w.churn(edge, duration)
		for name, p := range processes {
			before, after := baselines[name], settled(t, p)
			t.Logf("%s: %d sessions; baseline %+v, at the end %+v", name, p.Metric("relay_sessions_opened_total"), before, after)
			assert.LessOrEqual(t, after.descriptors, before.descriptors+2*4*2, "each worker may have gained spare pipes")
			assert.LessOrEqual(t, after.goroutines, before.goroutines+1, "a scrape's may still be ending")
			assert.Less(t, after.heap, before.heap+2<<20)
			assert.Less(t, after.resident, before.resident*5/4)
		}
		rig.Eventually(t, "the sidecar's rules to go", func() bool { return w.rules() == 0 })
	})
}

func tellAddresses(server *rig.UDP) {
	for buffer := make([]byte, 200); ; {
		_, from, err := server.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		_, _ = server.WriteToUDPAddrPort([]byte(from.String()), from)
	}
}

func echoStreams(server *rig.TCPServer) {
	for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
		go func(conn net.Conn) {
			defer conn.Close()
			_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 200))
		}(conn)
	}
}

// soakRoutes has one route that stays. Each of the others changes its owner or its kind with the generation.
func soakRoutes(generation int) []string {
	routes := []string{withOptions("name: lasting")}
	kinds := []string{"name: plain", "sidecar: true", "proxy-protocol: v2", "proxy-protocol: v2-every", "packet-rate: 2", "deny: 198.18.0.0/24"}
	for i := 1; i < soakPorts; i++ {
		if age := (generation + i) / 4; age%7 != 0 {
			silent := age % 5 / 4 // nothing listens on the next port
			routes = append(routes, fmt.Sprintf("{protocol: tcpudp, listen: %d, to: '%s', %s}", 20000+i, pod(7000+silent), kinds[age%len(kinds)]))
		}
	}
	return routes
}

// churn has players come and go and routes change, around one player who must notice nothing.
func (w *world) churn(edge rig.Configured, duration time.Duration) {
	ctx, cancel := context.WithTimeout(w.t.Context(), duration)
	defer cancel()
	var (
		visitors sync.WaitGroup
		answered atomic.Int64
	)
	defer visitors.Wait()
	for i := range 16 {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		visitors.Go(func() {
			assert.NoError(w.t, w.players.Do(func() error {
				for tick := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-tick {
					if visit(random) == nil {
						answered.Add(1)
					}
				}
				return nil
			}))
		})
	}
	player, known := w.player(), map[string]bool{}
	for generation := 1; ctx.Err() == nil; generation++ {
		edge.SetRoutes(soakRoutes(generation)...)
		player.Send(door, "who am I?")
		reply, _, _ := player.Receive(rig.Patience)
		known[reply] = true
		time.Sleep(200 * time.Millisecond)
	}
	require.Len(w.t, known, 1, "the addresses of the player who stayed")
	require.Positive(w.t, answered.Load())
}

func visit(random *rand.Rand) error {
	network := []string{"udp", "udp", "udp", "tcp"}[random.IntN(4)]
	conn, err := net.DialTimeout(network, edge(20000+random.IntN(soakPorts)).String(), time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	if tcp, ok := conn.(*net.TCPConn); ok && random.IntN(2) == 0 {
		_ = tcp.SetLinger(0)
	}
	err = conn.SetDeadline(time.Now().Add(30 * time.Millisecond))
	for i := random.IntN(5); i >= 0 && err == nil; i-- {
		_, sent := io.WriteString(conn, "hello\n")
		_, heard := conn.Read(make([]byte, 200))
		err = errors.Join(sent, heard)
	}
	return err
}

// settled waits until a process has no sessions, and has collected its garbage since.
func settled(t *testing.T, p *rig.Relay) footprint {
	p.WaitMetric(0, "relay_sessions")
	time.Sleep(31 * time.Second) // in which the sidecar's rules linger
	for collections := p.Metric("go_gc_duration_seconds_count") + 2; p.Metric("go_gc_duration_seconds_count") < collections; {
		continue // each scrape makes a little garbage
	}
	require.Zero(t, p.Metric("relay_sessions"))
	usage := p.Usage()
	return footprint{p.Metric("go_memstats_next_gc_bytes") / 2, int(usage.Memory), usage.Descriptors, p.Metric("go_goroutines")}
}
