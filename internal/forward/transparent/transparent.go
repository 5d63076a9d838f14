// Package transparent does the sidecar's transparent proxying: it opens sockets that
// reach a game in its own network namespace from a player's own address.
//
// IP_TRANSPARENT lets a socket bind an address that isn't the host's. A policy
// routing rule for that one flow brings the game's replies back to it, and leaves
// all other traffic alone. Changing rules can wait for the RTNL lock, which the
// whole node shares, so it is done on a goroutine here and never on a worker.
package transparent

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/taskqueue"
	"gameserver.relay/relay/internal/route"
)

const (
	// linger keeps a closed connection's rule for its last bytes and acknowledgements.
	linger = 30 * time.Second

	// maxLingering bounds those rules, since the kernel goes through them one by one.
	maxLingering = 512

	// maxPending bounds the requests that a flood can put ahead of a player's.
	maxPending = 1024
)

// Flow is the addresses of a UDP session or TCP connection, as the game sees them.
type Flow struct {
	Protocol     route.Protocol
	Player, Game netip.AddrPort
}

// Socket is bound to Player, and not yet connected. Its Flow differs from the one
// asked for if the game can't take that address family, or the port is in use.
type Socket struct {
	Flow
	FD int
}

// Binder opens sockets, and keeps their routing rules. Only Close blocks.
type Binder struct {
	namespace  *netns.Namespace
	translated func(Flow) bool
	log        *slog.Logger
	pending    atomic.Int32

	tasks  *taskqueue.Queue
	closed chan struct{}

	// Owned by run.
	rules      *rules
	lingering  []lingeringRule // oldest first
	captures   map[captureKey]bool
	lastLogged string
	stopped    bool
}

type lingeringRule struct {
	Flow
	until time.Time
}

// Open checks that rules can be made. It removes those that an earlier process has left,
// unless a predecessor still has connections that need them. No socket gets a flow of which translated is true.
func Open(namespace *netns.Namespace, hasPredecessor bool, translated func(Flow) bool, log *slog.Logger) (*Binder, error) {
	b := &Binder{namespace: namespace, translated: translated, log: log, tasks: taskqueue.New(), closed: make(chan struct{}), captures: map[captureKey]bool{}}
	err := namespace.Do(func() (err error) {
		if !hasPredecessor {
			flushRules()
		}
		b.rules, err = newRules()
		return err
	})
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("it needs the capability NET_ADMIN, which Kubernetes gives only to root: %w", err)
	} else if err != nil {
		return nil, err
	}
	go b.run()
	return b, nil
}

// Bind calls done, on any goroutine, with a socket for f. The caller must
// close the socket, and then call Release.
func (b *Binder) Bind(f Flow, done func(Socket, error)) {
	if b.pending.Load() >= maxPending {
		done(Socket{}, unix.ENOBUFS)
		return
	}
	b.pending.Add(1)
	b.post(func() {
		defer b.pending.Add(-1)
		f = WithCommonFamily(f, ListensOnIPv6)
		s, err := bind(f, f.Protocol == route.UDP && b.Has(f) || b.translated(f))
		if err == nil {
			if err = b.rules.add(s.Flow); err != nil {
				sock.Close(s.FD)
			}
		}
		if err != nil && err.Error() != b.lastLogged {
			b.lastLogged = err.Error()
			b.log.Error("can't take a player's address", "error", err)
		}
		done(s, err)
	})
}

// Has reports whether a flow has a routing rule.
func (b *Binder) Has(f Flow) bool {
	b.rules.mu.Lock()
	defer b.rules.mu.Unlock()
	return b.rules.refs[f] > 0
}

// Release removes the routing rule for the Flow of a closed Socket.
func (b *Binder) Release(f Flow) {
	b.post(func() {
		if f.Protocol == route.TCP {
			b.lingering = append(b.lingering, lingeringRule{f, time.Now().Add(linger)})
		} else {
			b.rules.remove(f)
		}
	})
}

// Close removes its own rules, and if there is no successor to use the rest, those too.
// The other methods do nothing after it.
func (b *Binder) Close(hasSuccessor bool) {
	b.tasks.Post(func() {
		b.stopped, b.lingering = true, nil
		if b.rules.removeAll(); !hasSuccessor {
			flushRules()
			clear(b.captures)
			b.pruneCaptures()
		}
	})
	<-b.closed
}

func (b *Binder) run() {
	defer close(b.closed)
	for !b.stopped {
		var due <-chan time.Time
		if len(b.lingering) > 0 {
			due = time.After(time.Until(b.lingering[0].until))
		}
		select {
		case <-b.tasks.Ready:
		case <-due:
		}
		if err := b.namespace.Do(b.work); err != nil { // the kernel is out of memory
			b.log.Error("can't enter the Pod's network namespace", "error", err)
			time.AfterFunc(time.Second, b.tasks.Wake)
		}
	}
}

func (b *Binder) work() error {
	b.tasks.Run()
	for len(b.lingering) > maxLingering || len(b.lingering) > 0 && !time.Now().Before(b.lingering[0].until) {
		b.rules.remove(b.lingering[0].Flow)
		b.lingering = b.lingering[1:]
	}
	return nil
}

// post has run do a task in the namespace, unless the Binder has been closed by then.
func (b *Binder) post(task func()) {
	b.tasks.Post(func() {
		if !b.stopped {
			task()
		}
	})
}
