package load

import (
	"cmp"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
)

// RoundTrips echoes a message on each held connection in turn, one at a time.
func (s *Streams) RoundTrips(duration time.Duration) (n int, times *Times, err error) {
	times = newTimes(len(s.held))
	for end := clock() + duration; err == nil && clock() < end; n++ {
		c, start := s.held[n%len(s.held)], clock()
		err = cmp.Or(s.playerWrite(c), s.read(c.server), s.write(c.server), s.playerRead(c))
		times.record(n%len(s.held), clock()-start)
	}
	return n, times, err
}

// Connect keeps so many connections under way. Each carries one echo and is
// closed by its server. It returns how many were completed.
func (s *Streams) Connect(atOnce, servers int, duration time.Duration) (n int, err error) {
	var waiting []int // players, oldest first
	defer func() { sock.Close(waiting...) }()
	hearOldest := func() error {
		if server, err := s.answer(); err == nil {
			sock.Close(server)
		}
		return whole(unix.Read(waiting[0], s.message[:]))
	}
	err = s.lab.Players.Do(func() error {
		for end := clock() + duration; ; n++ {
			for len(waiting) < atOnce && clock() < end {
				c, err := s.dial(netip.Addr{}, (n+len(waiting))%servers)
				if err != nil {
					return err
				}
				waiting = append(waiting, c.player)
			}
			if len(waiting) == 0 {
				return nil
			}
			if err := await(hearOldest); err != nil {
				return err
			}
			sock.Close(waiting[0])
			waiting = waiting[1:]
		}
	})
	return n, err
}

// Download is a server sending to a player as fast as TCP lets it. The player discards TLS records
// unread, so that decrypting them doesn't limit the rate. Their headers and tags add 0.1% to Bytes.
type Download struct {
	Bytes int64 // that have arrived
	Err   error

	connection
	chunk []byte
}

// Download uses the first held connection, and writes chunk bytes at a time.
func (s *Streams) Download(chunk int) *Download {
	return &Download{connection: s.held[0], chunk: make([]byte, chunk)}
}

// Step writes and reads once, without waiting.
func (d *Download) Step() {
	_, writeErr := unix.Write(d.server, d.chunk)
	n, _, readErr := unix.Recvfrom(d.player, d.chunk, unix.MSG_TRUNC) // which discards without copying
	d.Bytes += int64(max(n, 0))
	for _, err := range [...]error{writeErr, readErr} {
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			d.Err = err
		}
	}
}

// Run steps for a while.
func (d *Download) Run(duration time.Duration) {
	for end := clock() + duration; d.Err == nil && clock() < end; {
		d.Step()
	}
}
