package forward

import (
	"context"
	"fmt"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
)

type worker struct {
	loop *loop.Loop

	// Owned by the loop.
	udp *udp.Worker
	tcp *tcp.Worker

	// Guarded by Forwarder.mu.
	listeners [2]int // by protocol
}

// listener is a socket on a worker. Its methods must run on that worker's loop.
type listener interface {
	Update(route.Route)
	Close()
}

func (f *Forwarder) startWorker() error {
	l, err := loop.New()
	if err != nil {
		return fmt.Errorf("start worker: %w", err)
	}
	l.BusyPoll(f.options.BusyPoll)
	w := &worker{loop: l, tcp: tcp.NewWorker(l, f.tcpOptions())}
	if w.udp, err = udp.NewWorker(l, f.sourcePorts, f.options.IdleTimeout, f.offload); err != nil {
		l.Stop()
		l.Run() // only to close its descriptors
		return fmt.Errorf("start worker: %w", err)
	}
	f.workers = append(f.workers, w)
	f.running.Go(func() {
		defer w.udp.Close()
		defer w.tcp.Close()
		l.Run()
	})
	return nil
}

func (w *worker) listen(fd, family int, gate meter.Gate) (listener, error) {
	if gate.Route.Protocol == route.TCP {
		return w.tcp.Listen(fd, gate)
	}
	return w.udp.Listen(fd, family, gate)
}

// settle waits until every worker has run what was posted to it.
func (f *Forwarder) settle() {
	for _, w := range f.workers {
		_ = w.loop.Call(context.Background(), func() {}) // only the context can fail it
	}
}
