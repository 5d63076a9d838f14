package xds

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/test/rig"
)

var quiet = slog.New(slog.DiscardHandler)

// sink is a route table in place of a data path.
type sink struct {
	mu     sync.Mutex
	table  route.Table
	broken map[route.Key]error
	sets   int
}

func newSink() *sink { return &sink{table: route.Table{}, broken: map[route.Key]error{}} }

func (s *sink) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *sink) Apply(c route.Change) { s.with(func() { s.table.Apply(c); s.sets += len(c.Set) }) }

func (s *sink) Err(key route.Key) (err error) {
	s.with(func() { err = s.broken[key] })
	return err
}

func (s *sink) routes() (t route.Table) {
	s.with(func() { t = maps.Clone(s.table) })
	return t
}

// plane is a server on loopback, and its edges.
type plane struct {
	*Server
	t       *testing.T
	address string
}

func newPlane(t *testing.T, ackTimeout time.Duration) *plane {
	listener := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	p := &plane{NewServer(ServerOptions{AckTimeout: ackTimeout, Log: quiet}), t, listener.Addr().String()}
	go func() { _ = p.Serve(t.Context(), listener) }()
	return p
}

func (p *plane) lead(routes ...route.Route) (t *Table, resign func()) {
	t = p.NewTable()
	t.Apply(route.Change{Set: routes})
	ctx, resign := context.WithCancel(p.t.Context())
	p.Offer(ctx, t)
	return t, resign
}

func (p *plane) connect(s *sink) *Client {
	c := NewClient(ClientOptions{Address: p.address, Node: "edge", Log: quiet}, s)
	go c.Run(p.t.Context(), func() {})
	return c
}

// subscribe opens a stream as another proxy would, and returns its first listeners.
func (p *plane) subscribe() *discoveryv3.DeltaDiscoveryResponse {
	conn := rig.Must(grpc.NewClient(p.address, grpc.WithTransportCredentials(insecure.NewCredentials())))(p.t)
	p.t.Cleanup(func() { _ = conn.Close() })
	stream := rig.Must(discoveryv3.NewAggregatedDiscoveryServiceClient(conn).DeltaAggregatedResources(p.t.Context()))(p.t)
	require.NoError(p.t, stream.Send(&request{TypeUrl: resource.ListenerType}))
	return rig.Must(stream.Recv())(p.t)
}

// await waits as a controller does: it looks again only when it is told to.
func await(t *testing.T, table *Table, key route.Key, want error) {
	t.Helper()
	told := make(chan struct{}, 100)
	table.OnChange(func(route.Key) {
		select {
		case told <- struct{}{}:
		default:
		}
	})
	for err := table.Err(key); !errors.Is(err, want); err = table.Err(key) {
		select {
		case <-told:
		case <-time.After(rig.Patience):
			t.Fatalf("%s is still at: %v", key, err)
		}
	}
}

func gameRoutes(n int) (routes []route.Route) {
	for i := range n {
		routes = append(routes, route.Route{
			Key:  route.Key{Protocol: route.Protocol(i % 2), Port: uint16(1 + i/2)},
			Name: fmt.Sprint("games/arena-", i), Owner: fmt.Sprint(i), Backends: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.7:7777")},
		})
	}
	return routes
}

func TestEdgeEndsUpWithTheTable(t *testing.T) {
	p, s := newPlane(t, time.Minute), newSink()
	table, _ := p.lead()
	p.connect(s)
	have := route.Table{}
	rapid.Check(t, func(rt *rapid.T) {
		want := route.Table{}
		for range rapid.IntRange(1, 4).Draw(rt, "changes") {
			next := route.Table{}
			next.Apply(route.Change{Set: rapid.SliceOfN(anyRoute, 0, 6).Draw(rt, "routes")})
			table.Apply(have.Diff(next))
			have = next
		}
		for key, r := range have {
			await(t, table, key, nil)
			r.Owner = clusterName(r)
			want[key] = r
			require.Equal(rt, r, s.routes()[key], "an acknowledged route is in the sink")
		}
		rig.Eventually(t, "the removals", func() bool { return reflect.DeepEqual(want, s.routes()) })
	})
}

func TestRouteWaitsForEveryEdgeButNotForEver(t *testing.T) {
	const timeout = time.Second
	routes := gameRoutes(2)
	p := newPlane(t, timeout)
	table, _ := p.lead(routes[0])
	start := time.Now()
	p.subscribe() // and never answers
	assert.ErrorIs(t, table.Err(routes[0].Key), route.ErrPending)

	p.connect(newSink())
	await(t, table, routes[0].Key, nil)
	assert.GreaterOrEqual(t, time.Since(start), timeout)
	rig.Eventually(t, "the count", func() bool { n := p.Edges(); return n["current"] == 1 && n["overdue"] == 1 })
}

func TestRouteThatNoEdgeHoldsIsNeverInEffect(t *testing.T) {
	routes := gameRoutes(2)
	p, s := newPlane(t, time.Millisecond), newSink()
	table, _ := p.lead(routes...)
	p.subscribe()
	time.Sleep(rig.Quiet)
	assert.ErrorIs(t, table.Err(routes[0].Key), route.ErrPending)

	s.broken[routes[0].Key] = syscall.EADDRINUSE
	p.connect(s)
	await(t, table, routes[0].Key, syscall.EADDRINUSE)
	await(t, table, routes[1].Key, nil)
	assert.Equal(t, 1, p.Edges()["refusing"])
	s.with(func() { clear(s.broken) })
	await(t, table, routes[0].Key, nil)
}

func TestEdgesComeAndGoWhileRoutesChange(t *testing.T) {
	p, routes := newPlane(t, time.Minute), gameRoutes(20)
	table, _ := p.lead()
	var edges sync.WaitGroup
	for range 4 {
		edges.Go(func() {
			for range 25 {
				ctx, leave := context.WithCancel(t.Context())
				NewClient(ClientOptions{Address: p.address, Log: quiet}, newSink()).Run(ctx, leave)
			}
		})
	}
	done := make(chan struct{})
	go func() { edges.Wait(); close(done) }()
	for churning := true; churning; {
		select {
		case <-done:
			churning = false
		case <-time.After(100 * time.Microsecond):
			table.Apply(route.Change{Set: routes})
		}
	}
	rig.Eventually(t, "the edges to be forgotten", func() bool { return p.Edges()["current"] == 0 })
}

func TestPolicyThatEnvoyWouldIgnoreIsWithheld(t *testing.T) {
	routes := gameRoutes(2)
	routes[0].Closed = true
	p := newPlane(t, time.Minute)
	p.lead(routes...)
	listeners := p.subscribe().GetResources()
	require.Len(t, listeners, 1)
	assert.Equal(t, "tcp/1", listeners[0].GetName())
}

func TestNewLeaderSendsOnlyWhatDiffers(t *testing.T) {
	routes := gameRoutes(100)
	p, s := newPlane(t, time.Minute), newSink()
	table, resign := p.lead(routes...)
	client := p.connect(s)
	await(t, table, routes[0].Key, nil)
	resign()
	rig.Eventually(t, "staleness", func() bool { _, connected := client.Stale(); return !connected })
	s.with(func() { s.sets = 0 })

	table = p.NewTable()
	table.Apply(route.Change{Set: routes[1:50]})
	time.Sleep(rig.Quiet)
	require.Len(t, s.routes(), 100, "a table that isn't offered yet is not sent")
	table.Apply(route.Change{Set: routes[50:]})
	p.Offer(t.Context(), table)
	await(t, table, routes[1].Key, nil)
	assert.Len(t, s.routes(), 99)
	s.with(func() { assert.LessOrEqual(t, s.sets, 1, "only the removed route is touched") })
}

func TestChangeCostsTheSameInALargeTable(t *testing.T) {
	allocated := func(size int) uint64 {
		routes := gameRoutes(size)
		p, s := newPlane(t, time.Minute), newSink()
		table, _ := p.lead(routes...)
		p.connect(s)
		await(t, table, routes[0].Key, nil)
		require.Len(t, s.routes(), size)

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, r := range routes[:50] {
			r.Owner = "next"
			table.Apply(route.Change{Set: []route.Route{r}})
			await(t, table, r.Key, nil)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	// The large one is also three times gRPC's default message limit.
	assert.Less(t, allocated(30_000), 3*allocated(100))
}

func TestLargestTableFitsInAMessage(t *testing.T) {
	const longestName, versionLength = 63 + 1 + 253, 64
	r := route.Route{
		Key: route.Key{Port: 65535}, Name: string(make([]byte, longestName)), Closed: true,
		Backends: []netip.AddrPort{netip.MustParseAddrPort("255.255.255.254:65535"), netip.MustParseAddrPort("[1111:2222:3333:4444:5555:6666:7777:8888]:65535")},
	}
	for _, m := range []proto.Message{encodeListener(r), encodeCluster(r)} {
		response := &discoveryv3.DeltaDiscoveryResponse{Resources: []*discoveryv3.Resource{
			{Name: clusterName(r), Version: string(make([]byte, versionLength)), Resource: pack(m)},
		}}
		assert.Less(t, 2*65535*proto.Size(response), maxMessageSize)
	}
}
