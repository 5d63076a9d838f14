package tcp

import (
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/route"
)

// lull is a silence in which a call is less likely to be under way.
const lull = 100 * time.Millisecond

// retirement is when a connection to a shared port is closed, so that its client
// connects again and is balanced afresh. That is at the first lull after due.
type retirement struct{ due, latest time.Duration }

// retirementFor returns nil if connections may last. Those that came together don't leave together.
func retirementFor(p *route.Policy, now time.Duration) *retirement {
	if p.Balance == 0 || p.MaxAge <= 0 {
		return nil
	}
	age := time.Duration(p.MaxAge)
	due := now + age + rand.N(age/10)
	return &retirement{due, due + age/10}
}

// retires reports whether the connection's time has come.
func (c *conn) retires(now time.Duration) bool {
	r := c.retirement
	if r == nil || now < r.due {
		return false
	}
	r.due = now + lull
	return now >= r.latest || silent(c.player.fd) && silent(c.server.fd)
}

func silent(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && time.Duration(info.Last_data_recv)*time.Millisecond >= lull && info.Unacked == 0
}
