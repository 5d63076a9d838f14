package cluster

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/app"
	"gameserver.relay/relay/internal/config"
	inprocess "gameserver.relay/relay/internal/controller"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/test/rig"
)

// tableSink keeps the routes that it is given.
type tableSink struct {
	mu     sync.Mutex
	routes route.Table
}

func (s *tableSink) Apply(c route.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes.Apply(c)
}

func (*tableSink) Err(route.Key) error { return nil }

// matches returns those of each route, by its name.
func (s *tableSink) matches() map[string][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	matches := map[string][]string{}
	for _, r := range s.routes {
		matches[r.Name] = r.Matches
	}
	return matches
}

// leadOverBudget runs a controller of tokenPool for which one route exceeds the budget. It runs in
// this process, because the binary would need thousands of servers for that.
func (w *world) leadOverBudget() *tableSink {
	o := inprocess.Options{RouteSize: func(route.Route) int { return 200 << 20 }, OnBans: func(route.Bans) {}}
	o.Install = rig.Must(app.Connect(config.Cluster{Kubeconfig: w.Kubeconfig, Namespace: w.namespace, Name: "relay"}, slog.New(slog.DiscardHandler)))(w.t)
	o.Agones, o.Namespaces = true, []string{w.namespace}
	o.Pools = []spec.Pool{{
		Name: "default", Ports: rig.Must(route.ParsePortRange(w.ports(0, 1)))(w.t), Protocols: []route.Protocol{route.UDP}, Addresses: []string{publicIP},
		Classifier: spec.Classifier{Kind: route.ByToken, Capture: route.Capture{Size: 12, Strip: true}},
	}}
	sink := &tableSink{routes: route.Table{}}
	ready, setReady := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { inprocess.New(o, sink).Run(w.t.Context(), setReady) })
	w.t.Cleanup(running.Wait)
	rig.Eventually(w.t, "the controller to be ready", func() bool { return ready.Err() != nil })
	return sink
}

func TestServedRoutesSurviveAFailoverBeyondTheBudget(t *testing.T) {
	for name, lose := range map[string]func(*world) error{
		"recorded": func(*world) error { return nil },
		"only published, as by v0.2.0": func(w *world) error {
			return w.relayRoutes().DeleteCollection(w.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
		},
		"no key": func(w *world) error {
			return w.CoreV1().Secrets(w.namespace).DeleteCollection(w.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c, edge := w.control(w.onePort(tokenPool)), w.edge()
			g := w.launch("arena").allocate(encoded(red))
			g.waitMatches(edge, 1)
			g.waitStored()
			c.Stop()
			require.NoError(t, lose(w))
			late := w.launch("late").allocate(encoded(green))

			sink, want := w.leadOverBudget(), map[string][]string{w.namespace + "/arena": {red}}
			assert.Equal(t, want, sink.matches())
			w.waitEvent(late, "BudgetSpent")
			g.waitStored()
			assert.Equal(t, want, sink.matches())
		})
	}
}
