package tcp

import (
	"iter"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/header"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/sock"
)

// Sessions describes the connections for an operator. The listener may change between steps.
func (l *Listener) Sessions(picks meter.Picker) iter.Seq[meter.Session] {
	return func(yield func(meter.Session) bool) {
		for c := range l.conns {
			if c.generation.ends != l.generation.ends { // it is the last owner's, and about to end
				continue
			}
			if !yield(picks.Describe(c.address, c.describe)) {
				return
			}
		}
	}
}

func (c *conn) describe() meter.Session {
	s := meter.Session{ID: c, Address: c.address, Source: sock.Local(c.server.fd), Backend: c.backend, Answered: c.dialer == nil, Holder: c.holder, Direct: c.direct, TLS: c.layer != nil, Opened: loop.Time(c.opened)}
	if d := c.dialer; d != nil && len(d.attempts) > 0 {
		s.Source, s.Backend = sock.Local(d.attempts[0].fd), d.attempts[0].backend
	}
	for direction := range meter.Directions {
		s.Bytes[direction] = c.streams[direction].written
	}
	s.PlayerLeg, s.ServerLeg = legOf(c.player.fd), legOf(c.server.fd)
	header.Describe(&c.listener.gate.Route.Policy, c.address, &s)
	return s
}

// legOf returns zeros if there is no socket.
func legOf(fd int) meter.Leg {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return meter.Leg{}
	}
	return meter.Leg{
		RTT: time.Duration(info.Rtt) * time.Microsecond, Segments: uint64(info.Data_segs_out), Received: uint64(info.Data_segs_in),
		Retransmissions: uint64(info.Total_retrans), Spurious: uint64(info.Dsack_dups), OutOfOrder: uint64(info.Rcv_ooopack),
	}
}

// record gives the session log the connection's last record, while it still has its sockets.
func (c *conn) record(why meter.End) {
	if log := c.listener.worker.options.SessionLog; log != nil {
		log.Record(c.generation.route, c.describe(), why)
	}
}
