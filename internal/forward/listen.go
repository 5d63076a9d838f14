package forward

import (
	"fmt"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/ping"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
)

// checkKind fails for a route that needs a classifier which this build lacks.
func checkKind(r *route.Route) error {
	if r.Kind.Multiplexed() && !classifiers[r.Kind].Supports(r.Protocol) {
		return fmt.Errorf("this release has no %s classifier of the kind %.40q", r.Protocol.Upper(), r.Kind)
	}
	return nil
}

// listen runs on w, and starts the listener that the gate's route needs on a socket.
func listen(w *worker, socket sock.Shard, gate *admit.Gate) (listener, error) {
	kind := gate.Route.Kind
	if gate.Route.Protocol == route.TCP {
		l, err := w.tcp.Listen(socket.FD, gate)
		if kind.Multiplexed() {
			return tcp.NewMux(l, classifiers[kind]), err
		}
		return l, err
	}
	l, err := w.udp.Listen(socket, gate)
	switch {
	case kind.Multiplexed():
		return udp.NewMux(l, classifiers[kind]), err
	case kind == route.Ping:
		ping.Serve(l)
	}
	return l, err
}

// listenBehind runs on a mux's worker, and adds the listener of a multiplexed route.
func listenBehind(mux listener, gate *admit.Gate) listener {
	if m, ok := mux.(*udp.Mux); ok {
		return m.Add(gate)
	}
	return mux.(*tcp.Mux).Add(gate)
}
