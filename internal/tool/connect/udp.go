package connect

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"gameserver.relay/relay/ticket"
)

const (
	maxDatagram = 1 << 16
	// receiveBuffer holds a burst, which on loopback no network spreads out.
	receiveBuffer = 4 << 20
	// When every channel is in use, a new client takes that of one which has been idle for evictAfter.
	evictAfter = 5 * time.Second
	// warnInterval spaces the warnings about clients that get no channel.
	warnInterval = 10 * time.Second
)

// udp gives each local client a flow, and each flow a channel.
type udp struct {
	*forwarder
	socket *net.UDPConn

	mu    sync.Mutex
	flows map[netip.AddrPort]*flow
	// free is a queue. An edge keeps a session for a while after its flow has ended, and the next flow on that channel would inherit it.
	free     []uint8
	warnedAt time.Time
}

func newUDP(f *forwarder, socket *net.UDPConn) *udp {
	_ = socket.SetReadBuffer(receiveBuffer) // the system may allow less
	u := &udp{forwarder: f, socket: socket, flows: map[netip.AddrPort]*flow{}}
	for channel := range uint8(ticket.Channels) {
		u.free = append(u.free, channel)
	}
	return u
}

func (u *udp) serve(ctx context.Context) {
	buffer := make([]byte, maxDatagram)
	for {
		switch n, from, err := u.socket.ReadFromUDPAddrPort(buffer); {
		case ctx.Err() != nil:
			return
		case err != nil:
			u.log.Warn("can't read from the game", "error", err)
			pause(ctx, errorPause)
		default:
			if f := u.flowOf(ctx, from); f != nil {
				f.enqueue(bytes.Clone(buffer[:n]))
			}
		}
	}
}

// flowOf returns nil if a new client can't have a channel.
func (u *udp) flowOf(ctx context.Context, game netip.AddrPort) *flow {
	u.mu.Lock()
	defer u.mu.Unlock()
	if f := u.flows[game]; f != nil {
		f.touch()
		return f
	}
	if len(u.free) == 0 && !u.evict() {
		if time.Since(u.warnedAt) > warnInterval {
			u.warnedAt = time.Now()
			u.log.Warn("dropping a new client's datagrams, since all of the ticket's channels are in use", "game", game.String(), "channels", ticket.Channels)
		}
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	f := newFlow(u, game, u.free[0], cancel)
	u.flows[game], u.free = f, u.free[1:]
	u.goroutines.Go(func() {
		f.run(ctx)
		u.mu.Lock()
		defer u.mu.Unlock()
		u.end(f)
	})
	return f
}

// evict ends the flow that has been idle for longest, and reports whether there is one that may be ended.
func (u *udp) evict() bool {
	var idlest *flow
	for _, f := range u.flows {
		if idlest == nil || f.idle() > idlest.idle() {
			idlest = f
		}
	}
	if idlest.idle() < evictAfter {
		return false
	}
	idlest.log.Info("left, since a new client needs this idle channel")
	u.end(idlest)
	return true
}

func (u *udp) endIdle() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, f := range u.flows {
		if f.conn.Load() != nil && f.idle() >= u.IdleTimeout { // one that is still joining has its own timeout
			f.log.Info("left, since the game and the server have both been silent", "for", u.IdleTimeout.String())
			u.end(f)
		}
	}
}

// end needs the mutex, and does nothing to a flow that has ended.
func (u *udp) end(f *flow) {
	if f.cancel(); u.flows[f.game] == f {
		delete(u.flows, f.game)
		u.free = append(u.free, f.channel)
	}
}

// joined returns the flows that have been welcomed.
func (u *udp) joined() (flows []*flow) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, f := range u.flows {
		if f.conn.Load() != nil {
			flows = append(flows, f)
		}
	}
	return flows
}
