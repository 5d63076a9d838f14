package forward

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/snapshot"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
)

// A Forwarder with Options.TakeOver starts with its workers held. Apply its routes, and then call Inherit,
// Restore for each of the old process's workers, and Commit. Until Commit it uses no socket of that process's.

// inheritance is the listeners that another process has handed over.
type inheritance struct {
	pending   bool // the take-over hasn't been committed
	awaited   bool // they have yet to come, so nothing may be bound
	unclaimed map[route.Key]snapshot.Listener
	claimed   map[route.Key]*activeRoute
}

// successor is the worker that gets all that a worker of the old process had.
func successor(old int, workers []*worker) *worker { return workers[old%len(workers)] }

// placement returns the worker for each socket of an inherited listener, or nil if there is none.
func (in *inheritance) placement(key route.Key, all []*worker) (workers []*worker) {
	for _, s := range in.unclaimed[key].Sockets {
		workers = append(workers, successor(s.Worker, all))
	}
	return workers
}

// claim gives a route or a mux its inherited sockets.
func (in *inheritance) claim(a *activeRoute) sock.Group {
	key := a.route.Key
	group := sock.Group{Family: in.unclaimed[key].Family}
	for _, s := range in.unclaimed[key].Sockets {
		group.FDs = append(group.FDs, int(s.FD))
	}
	delete(in.unclaimed, key)
	in.claimed[key] = a
	return group
}

// Inherit makes the routes listen, on the old process's sockets wherever it has some. It fails
// if one that worked there doesn't here, since the old process can still serve its players.
func (f *Forwarder) Inherit(setup *snapshot.Setup) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inheritance = inheritance{pending: true, unclaimed: map[route.Key]snapshot.Listener{}, claimed: map[route.Key]*activeRoute{}}
	for _, l := range setup.Listeners {
		f.inheritance.unclaimed[l.Key] = l
	}
	f.sourcePorts.Stale.Restore(setup.Stale.Seed, setup.Stale.Seconds, loop.At(time.Now()))
	f.resumer = newResumer(setup.Waiting, f.options.Journal, f.sourcePorts, f.options.IdleTimeout)
	listening := maps.Clone(f.inheritance.unclaimed)
	f.open(slices.Collect(maps.Values(f.routes)))
	for key, a := range f.routes {
		if _, ok := listening[key.Listener()]; ok && a.err() != nil && !slices.Contains(setup.Failed, key) {
			return fmt.Errorf("%s: %w", key, a.err())
		}
	}
	return nil
}

// Restored counts what a take-over has kept, and what it has ended because the new routes or limits don't allow it.
type Restored struct{ Sessions, Connections, Ended int }

// Restore takes what one worker of the old process had. Calls for different workers may run at once.
func (f *Forwarder) Restore(old *snapshot.Worker) (restored Restored, err error) {
	w := successor(old.Index, f.workers)
	ports, members := make([]listener, len(old.Shards)), make([]listener, len(old.Shards))
	f.mu.Lock()
	for i := range old.Shards {
		s := &old.Shards[i]
		ports[i], members[i] = f.inheritance.claimed[s.Key.Listener()].listenerAt(s.Socket, w), f.routes[s.Key].listenerAt(s.Socket, w)
	}
	f.mu.Unlock()
	_ = w.loop.Call(context.Background(), func() { // only the context can fail it
		var sessions *udp.Restorer
		if sessions, err = w.udp.NewRestorer(f.admission, old.Upstreams); err != nil {
			return
		}
		defer sessions.Finish()
		for i := 0; i < len(old.Shards) && err == nil; i++ {
			err = restored.add(w, sessions, &old.Shards[i], ports[i], members[i])
		}
	})
	kept := f.restoreKernel(old.KernelConns)
	restored.Connections, restored.Ended = restored.Connections+kept, restored.Ended+len(old.KernelConns)-kept
	return restored, err
}

// listenerAt returns the listener on one of a route's sockets, or nil if w has none such.
func (a *activeRoute) listenerAt(socket int, w *worker) listener {
	if a == nil || socket >= len(a.shards) || a.shards[socket].worker != w {
		return nil
	}
	return a.shards[socket].listener
}

// add restores a shard. port is the listener that has its socket, and member the one that has its key.
func (r *Restored) add(w *worker, sessions *udp.Restorer, old *snapshot.Shard, port, member listener) (err error) {
	kept := 0
	switch l := port.(type) {
	case udpListener:
		kept = l.Restore(sessions, old)
		r.Sessions += kept
	case tcpListener:
		member, _ := member.(*tcp.Listener)
		if kept, err = l.Restore(old, member); err != nil {
			return fmt.Errorf("%s: %w", old.Key, err)
		}
		r.Connections += kept
	default:
		w.tcp.Refuse(old)
	}
	r.Ended += len(old.Sessions) + len(old.Conns) + len(old.Pending) - kept
	return nil
}

// Commit starts the workers, once the old process can no longer go on.
func (f *Forwarder) Commit(ports snapshot.SourcePorts) {
	now := loop.At(time.Now())
	f.sourcePorts.SetLast(ports.Last)
	for _, q := range ports.Quarantine {
		f.sourcePorts.Quarantine(q.Port, now+q.Left)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inheritance.pending = false
	if k := f.kernel; k != nil {
		k.loop.Post(func() {
			k.loop.Release()
			k.conns.Activate()
		})
	}
	f.onEachWorker(func(w *worker) {
		w.loop.Release()
		w.tcp.Commit()
	})
}

// Settle does what a take-over needn't do in its pause. It closes the listeners that no route has
// claimed, gives the others this process's options, and starts the outbound traffic.
func (f *Forwarder) Settle() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.inheritance.unclaimed {
		for _, s := range l.Sockets {
			sock.Close(int(s.FD))
		}
	}
	for key, a := range f.inheritance.claimed {
		for _, fd := range a.sockets.FDs[:len(a.shards)] { // none if it has been closed
			if err := f.reconfigure(key.Protocol, fd, a.sockets.Family); err != nil {
				f.options.Log.Warn("a port keeps the socket options of the old process", "route", key.String(), "error", err)
			}
		}
	}
	f.inheritance = inheritance{}
	for _, a := range f.routes {
		f.syncOutbound(a)
	}
}

func (f *Forwarder) reconfigure(protocol route.Protocol, fd, family int) error {
	if protocol == route.TCP {
		return tcp.Reconfigure(fd, family, f.tcpOptions)
	}
	return mmsg.Reconfigure(fd, family)
}

// onEachWorker has every worker run a task, and waits for them.
func (f *Forwarder) onEachWorker(task func(*worker)) {
	for _, w := range f.workers {
		w.loop.Post(func() { task(w) })
	}
	barrier(f.loops...)
}
