package forward

import (
	"cmp"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/sidecar"
	"gameserver.relay/relay/internal/route"
)

// In a sidecar or an agent, each Pod has a route for each protocol, on one worker.

func podKey(protocol route.Protocol, id string, pod *sidecar.Pod) route.Key {
	return route.Key{Protocol: protocol, Port: pod.Port(), Member: id}
}

var podProtocols = []route.Protocol{route.TCP, route.UDP}

// PodOptions returns those of a Pod's options that are the Forwarder's.
func (f *Forwarder) PodOptions() sidecar.Options {
	o := &f.options
	return sidecar.Options{TCP: f.tcpOptions, IdleTimeout: o.IdleTimeout, UnansweredTimeout: o.UnansweredTimeout, Log: o.Log}
}

// AddPod starts serving a Pod under a unique ID, and takes over its sockets even if it fails.
// Its name is that of its routes, and maxSessions bounds each protocol's in userspace.
func (f *Forwarder) AddPod(id, name string, pod *sidecar.Pod, maxSessions route.Limit) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := f.leastLoaded(route.UDP)
	for _, protocol := range podProtocols {
		a := f.add(route.Route{Key: podKey(protocol, id, pod), Kind: route.FromEdges, Name: name, Policy: route.Policy{MaxSessions: maxSessions}})
		f.countSockets(1)
		f.startShards(a, []*worker{w}, func(_ int, gate *admit.Gate) (listener, error) { return listenInPod(w, pod, gate) })
		barrier(w.loop)
		f.checkShards(a)
		err = cmp.Or(err, a.listenErr)
	}
	if err != nil {
		f.removePod(id, pod)
	}
	return err
}

func listenInPod(w *worker, pod *sidecar.Pod, gate *admit.Gate) (listener, error) {
	socket := pod.Sockets[gate.Route.Protocol].Shard(0)
	if gate.Route.Protocol == route.TCP {
		l, err := w.tcp.Listen(socket.FD, gate)
		return pod.ServeTCP(l), err
	}
	l, err := w.udp.Listen(socket, gate)
	if err != nil {
		return nil, err
	}
	return pod.ServeUDP(l), nil
}

// ReleasePod frees a Pod's port for another process. The connections that have been accepted go on.
func (f *Forwarder) ReleasePod(id string, pod *sidecar.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.routes[podKey(route.TCP, id, pod)].shards[0]
	s.worker.loop.Post(s.listener.(*sidecar.TCP).StopAccepting)
	f.remove(podKey(route.UDP, id, pod))
	barrier(s.worker.loop)
}

// RemovePod ends a Pod's sessions in userspace, and closes its listeners.
func (f *Forwarder) RemovePod(id string, pod *sidecar.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.removePod(id, pod)
}

func (f *Forwarder) removePod(id string, pod *sidecar.Pod) {
	for _, protocol := range podProtocols {
		f.remove(podKey(protocol, id, pod))
	}
	f.onEachWorker(func(w *worker) { w.tcp.FinishSweeps() })
}

// PodSessions is the number of a Pod's sessions in userspace.
func (f *Forwarder) PodSessions(id string, pod *sidecar.Pod) (n int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, protocol := range podProtocols {
		if a := f.routes[podKey(protocol, id, pod)]; a != nil {
			n += a.shared.Live()
		}
	}
	return n
}
