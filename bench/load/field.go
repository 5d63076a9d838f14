// Package load plays both the players and the servers. It does so on one thread
// that never sleeps, so no wake-up of its own is in any time that it measures.
package load

import (
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/internal/forward/sock"
)

const (
	// patience is how long a contestant has to answer, where no loss is expected.
	patience = 3 * time.Second

	// greetWindow sessions are opened at a time, which overflows no queue.
	greetWindow = 100
)

// Endpoints gives the address that a server's players dial.
type Endpoints func(server int) netip.AddrPort

// header starts every datagram.
type header struct {
	due                  time.Duration
	player, server, size uint16
	kind                 kind
}

// Field is the UDP side of the players and the servers.
type Field struct {
	players, servers *socket
	endpoints        Endpoints
	returnAddrs      [lab.MaxPlayers]unix.RawSockaddrInet4 // each player, as its server sees it
	visitors         int                                   // so far
}

// NewField opens the sockets.
func NewField(l *lab.Lab, endpoints Endpoints) (f *Field, err error) {
	f = &Field{endpoints: endpoints}
	if f.players, err = openSocket(l.Players, 0); err != nil {
		return nil, err
	}
	if f.servers, err = openSocket(l.Servers, lab.GamePort); err != nil {
		sock.Close(f.players.fd)
		return nil, err
	}
	return f, nil
}

// Close closes the sockets.
func (f *Field) Close() { sock.Close(f.players.fd, f.servers.fd) }

// Greet has n pairs of a player and a server exchange an echo. It stops soon
// after one goes unanswered, and returns how many were answered.
func (f *Field) Greet(n int, pair func(i int) (player, server int)) (answered int) {
	start := clock()
	for sent := 0; sent < n && answered == sent; {
		for end := min(n, sent+greetWindow); sent < end; sent++ {
			player, server := pair(sent)
			f.send(header{start, uint16(player), uint16(server), MessageSize, echo})
		}
		for deadline := clock() + patience; answered < sent && clock() < deadline; {
			f.exchange(start, func(header, time.Duration) { answered++ })
		}
	}
	return answered
}

// send queues a packet for the next exchange.
func (f *Field) send(h header) {
	if h.kind == snapshot {
		f.sendToPlayer(h)
	} else {
		f.players.queue(h, lab.PlayerAddr(int(h.player)), rawAddr(f.endpoints(int(h.server))))
	}
}

func (f *Field) sendToPlayer(h header) {
	f.servers.queue(h, lab.ServerAddr(int(h.server)).Addr(), f.returnAddrs[h.player])
}

// exchange sends what is queued, has the servers answer, and calls done for each
// packet at the end of its journey. It returns how many reached either side,
// and ignores any that were due before since.
func (f *Field) exchange(since time.Duration, done func(h header, now time.Duration)) (arrived int) {
	f.players.flush()
	for _, side := range [...]*socket{f.servers, f.players} {
		packets := side.receive()
		now := clock()
		for i := range packets {
			p := &packets[i]
			if p.kind == bait {
				side.queue(p.header, lab.ServerAddr(int(p.server)).Addr(), p.peer)
			}
			if p.kind == 0 || p.kind >= junk || p.due < since {
				continue
			}
			arrived++
			if side == f.servers {
				f.returnAddrs[p.player] = p.peer
			}
			if side == f.servers && p.kind != input {
				f.sendToPlayer(p.header)
			} else {
				done(p.header, now)
			}
		}
		side.flush()
	}
	return arrived
}

var epoch = time.Now()

func clock() time.Duration { return time.Since(epoch) }
