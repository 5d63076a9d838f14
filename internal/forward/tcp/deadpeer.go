package tcp

import (
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
)

// Keepalive is silent while a socket has data in flight, which a game's always
// has, and retransmission takes a quarter of an hour to give up. So each
// connection is also looked at now and then. TCP_USER_TIMEOUT would be simpler,
// but it also ends a live peer that merely isn't reading.

func (c *conn) scheduleCheck() {
	w := c.listener.worker
	when := w.loop.Now() + w.options.Keepalive
	if c.maxAge != nil {
		when = min(when, c.maxAge.due)
	}
	w.loop.Schedule(&c.timer, when, (*peerCheck)(c))
}

type peerCheck conn

func (t *peerCheck) Expire(now time.Duration) {
	c := (*conn)(t)
	if !c.revalidate() {
		return
	}
	if c.tooOld(now) {
		c.end(meter.EndMaxAge, c.listener.worker.loop.Close)
		return
	}
	c.scheduleCheck()
	for _, s := range []*side{&c.player, &c.server} {
		if unacknowledgedFor(s.fd) >= 3*c.listener.worker.options.Keepalive {
			c.reset(meter.EndTimeout)
			return
		}
	}
}

// unacknowledgedFor is how long a peer has been silent, if it is ignoring our
// retransmissions or window probes.
func unacknowledgedFor(fd int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Retransmits < 2 && info.Probes < 2 {
		return 0
	}
	return time.Duration(info.Last_ack_recv) * time.Millisecond
}
