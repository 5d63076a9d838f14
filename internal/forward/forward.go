// Package forward moves packets for a route table. It knows nothing of where
// the routes come from.
//
// This package is the control side: it binds sockets and hands them to workers.
// A worker is an event loop that owns its sockets and sessions outright, so it
// shares nothing with the others on the path of a packet.
package forward

import (
	"log/slog"
	"sync"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/offload"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
)

// Options configure a Forwarder.
type Options struct {
	Workers        int // 0 for one on each CPU that the process may use
	MaxSessions    int
	IdleTimeout    time.Duration // UDP
	ConnectTimeout time.Duration // TCP
	Keepalive      time.Duration // TCP
	BusyPoll       time.Duration // how long after its last event a worker goes on polling

	Offload         OffloadMode
	OffloadSessions int

	// Public ports are never used as source ports, whether or not a route has them yet.
	Public []route.PortRange

	Log *slog.Logger
}

// Forwarder is the data path. It is a route.Sink.
type Forwarder struct {
	// Fixed once New returns.
	options     Options
	workers     []*worker
	limit       meter.Limit
	sourcePorts *udp.SourcePorts
	offload     *offload.Engine // nil if noOffload isn't
	noOffload   error
	stop        chan struct{}
	running     sync.WaitGroup

	mu         sync.Mutex
	ports      map[route.Key]*port
	failed     map[route.Key]*port
	count      [2]int // of ports, by protocol
	onRecovery func(route.Key)
}

// New starts the workers, with no routes. It raises GOMAXPROCS to make room for them.
func New(o Options) (*Forwarder, error) {
	sourcePorts, err := udp.NewSourcePorts(o.Public)
	if err != nil {
		return nil, err
	}
	if o.Workers == 0 {
		o.Workers = usableCPUs(o.BusyPoll > 0)
	}
	makeRoomFor(o.Workers)
	sock.PresizeTable()

	f := &Forwarder{
		options:     o,
		limit:       meter.Limit{Max: int64(o.MaxSessions)},
		sourcePorts: sourcePorts,
		stop:        make(chan struct{}),
		ports:       map[route.Key]*port{},
		failed:      map[route.Key]*port{},
		onRecovery:  func(route.Key) {},
	}
	if err := f.openOffload(); err != nil {
		return nil, err
	}
	for range o.Workers {
		if err := f.startWorker(); err != nil {
			f.Close()
			return nil, err
		}
	}
	f.running.Go(f.retryUntilStopped)
	return f, nil
}

// Workers is the number of workers.
func (f *Forwarder) Workers() int { return len(f.workers) }

// Close ends every session and stops the workers. Nothing may be applied after it.
func (f *Forwarder) Close() {
	close(f.stop)
	f.mu.Lock()
	for key := range f.ports {
		f.remove(key)
	}
	f.mu.Unlock()
	for _, w := range f.workers {
		w.loop.Stop()
	}
	f.running.Wait()
	if f.offload != nil {
		f.offload.Close()
	}
}

func (f *Forwarder) tcpOptions() tcp.Options {
	return tcp.Options{ConnectTimeout: f.options.ConnectTimeout, Keepalive: f.options.Keepalive}
}
