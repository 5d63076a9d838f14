// Package snapshot is the state of the data path as one process hands it to another:
// plain values, and the descriptors that they refer to.
//
// These types are the hand-over protocol's, and are encoded by the names of their fields, as are
// the types of package route that they have. A field that isn't a descriptor may be added, if a release
// that ignores it, or finds it zero, still forwards correctly. Any other change needs a new version of
// the protocol. Processes share no clock, so each time is a duration from the moment of the snapshot.
package snapshot

import (
	"errors"
	"fmt"
	"time"

	"gameserver.relay/relay/internal/route"
)

// maxSockets bounds the sockets of one listener, and the workers of one process.
const maxSockets = 1 << 12

// FD is a descriptor of the process that holds the value.
type FD int

// Setup is the part of the state that changes only with the routes, and so can pass while players are served.
type Setup struct {
	Listeners []Listener
	Failed    []route.Key     // routes that aren't in effect
	Waiting   []route.Session // of a state file, for routes that have yet to come
	Stale     StaleMappings
}

// Listener is the SO_REUSEPORT group of one public port.
type Listener struct {
	Key     route.Key
	Family  int
	Sockets []ListenerSocket
}

// ListenerSocket is a socket of a Listener, and the worker that has it.
type ListenerSocket struct {
	FD     FD
	Worker int
}

// StaleMappings is the hash table of source ports that backends may still map to departed players.
type StaleMappings struct {
	Seed    uint64
	Seconds map[uint32]uint32 // that are left, by place in the table
}

// Worker is what one paused worker has. Its sessions share its upstream sockets, so they stay together.
type Worker struct {
	Index     int
	Upstreams []Upstream
	Shards    []Shard

	KernelConns []KernelConn // all of the process's, with the first worker
}

// Shard is what one route has on one socket of its listener. A multiplexed port also has a Shard of its own.
type Shard struct {
	Key    route.Key
	Socket int
	Owner  string
	Match  string // one of a multiplexed route's, since its Member may be another in the next process; secret

	Fragmentation uint8 // that the UDP socket's options are set for
	Sessions      []Session

	Conns   []Conn
	Pending []Pending
}

// SourcePorts is the state of the allocator of UDP source ports.
type SourcePorts struct {
	Last       uint16 // that was allocated
	Quarantine []Quarantine
}

// Quarantine keeps a source port from a new player.
type Quarantine struct {
	Port uint16
	Left time.Duration
}

// Descriptors calls visit with each descriptor, always in the same order.
func (s *Setup) Descriptors(visit func(*FD)) {
	for _, l := range s.Listeners {
		for i := range l.Sockets {
			visit(&l.Sockets[i].FD)
		}
	}
}

// Descriptors calls visit with each descriptor, always in the same order.
func (w *Worker) Descriptors(visit func(*FD)) {
	for i := range w.Upstreams {
		visit(&w.Upstreams[i].FD)
	}
	for _, s := range w.Shards {
		for i := range s.Conns {
			s.Conns[i].descriptors(visit)
		}
		for i := range s.Pending {
			visit(&s.Pending[i].Client.FD)
		}
	}
}

// Check says why the data path can't use a Setup that has come from another process.
func (s *Setup) Check() error {
	for _, l := range s.Listeners {
		if len(l.Sockets) == 0 || len(l.Sockets) > maxSockets {
			return fmt.Errorf("port %d has %d sockets", l.Key.Port, len(l.Sockets))
		}
		for _, socket := range l.Sockets {
			if socket.Worker < 0 {
				return fmt.Errorf("port %d is on worker %d", l.Key.Port, socket.Worker)
			}
		}
	}
	for _, w := range s.Waiting {
		if w.Socket < 0 || w.Socket >= w.Sockets || w.Sockets > maxSockets || w.Worker < 0 {
			return fmt.Errorf("a saved session on port %d has no socket", w.Port)
		}
	}
	return nil
}

// Check says why the data path can't use a Worker that has come from another process.
func (w *Worker) Check() error {
	if w.Index < 0 {
		return errors.New("a worker's number is negative")
	}
	for i := range w.Shards {
		if err := w.Shards[i].check(len(w.Upstreams)); err != nil {
			return fmt.Errorf("port %d: %w", w.Shards[i].Key.Port, err)
		}
	}
	return nil
}

func (s *Shard) check(upstreams int) error {
	if s.Socket < 0 {
		return errors.New("a socket's number is negative")
	}
	if isTCP := s.Key.Protocol == route.TCP; isTCP && len(s.Sessions) > 0 || !isTCP && len(s.Conns)+len(s.Pending) > 0 {
		return errors.New("it has sessions of the other protocol")
	}
	for i := range s.Sessions {
		if !s.Sessions[i].valid(upstreams) {
			return errors.New("a UDP session has no upstream socket")
		}
	}
	for i := range s.Conns {
		if !s.Conns[i].valid() {
			return errors.New("a TCP connection has no server, or a negative count of bytes")
		}
	}
	return nil
}
