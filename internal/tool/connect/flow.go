package connect

import (
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/ticket"
)

const (
	// maxHeld datagrams wait for the welcome. Later ones are dropped.
	maxHeld = 1024
	// rejoinPause follows a join that has failed, or else each of the game's datagrams could log an error.
	rejoinPause = time.Second
)

// flow is one local UDP client's session.
type flow struct {
	udp     *udp
	game    netip.AddrPort
	channel uint8
	log     *slog.Logger
	cancel  context.CancelFunc
	held    chan []byte

	started  time.Time
	activeAt atomic.Int64                // since started, so that setting the clock doesn't move it
	conn     atomic.Pointer[ticket.Conn] // nil until the welcome
	source   netip.Addr                  // this machine's address towards the edge; it is watch's once conn is set
}

func newFlow(u *udp, game netip.AddrPort, channel uint8, cancel context.CancelFunc) *flow {
	return &flow{
		udp: u, game: game, channel: channel, cancel: cancel, held: make(chan []byte, maxHeld), started: time.Now(),
		log: u.log.With("protocol", "udp", "game", game.String(), "channel", channel),
	}
}

func (f *flow) touch()              { f.activeAt.Store(int64(time.Since(f.started))) }
func (f *flow) idle() time.Duration { return time.Since(f.started) - time.Duration(f.activeAt.Load()) }

func (f *flow) enqueue(datagram []byte) {
	select {
	case f.held <- datagram:
	default:
	}
}

// run joins, and then forwards until ctx ends.
func (f *flow) run(ctx context.Context) {
	dialer := ticket.Dialer{Timeout: f.udp.JoinTimeout, Channel: f.channel, Notify: f.notify}
	conn, err := dialer.DialUDP(ctx, f.udp.Relay, f.udp.tickets.best(time.Now()))
	if err != nil {
		if ctx.Err() == nil {
			f.log.Error("can't join", "error", err)
		}
		pause(ctx, rejoinPause)
		return
	}
	defer conn.Close()
	f.log.Info("joined", "took", time.Since(f.started).Round(time.Millisecond).String())
	f.touch()
	f.source = sourceFor(conn)
	f.conn.Store(conn)
	f.udp.goroutines.Go(func() { f.toGame(conn) })

	for warned := false; ; {
		select {
		case <-ctx.Done():
			return
		case datagram := <-f.held:
			if _, err := conn.Write(datagram); err != nil && !warned {
				warned = true
				f.log.Warn("dropping a datagram that can't be sent, and any more like it", "error", err)
			}
		}
	}
}

func (f *flow) toGame(conn *ticket.Conn) {
	buffer := make([]byte, maxDatagram)
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		f.touch()
		_, _ = f.udp.socket.WriteToUDPAddrPort(buffer[:n], f.game) // the game may have gone
	}
}

func (f *flow) notify(conn *ticket.Conn, e ticket.Event) {
	switch e {
	case ticket.Renewed:
		f.udp.tickets.renew(conn.Ticket(), time.Now())
	case ticket.Moved:
		f.log.Info("moved to a new address or another edge")
	case ticket.Silent:
		f.log.Warn("the relay has stopped answering; still trying")
	case ticket.Recovered:
		f.log.Info("the relay answers again")
	}
}
