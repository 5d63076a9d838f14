package udp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/route"
)

// These bound what one new session can cost a worker when nearly every port is
// taken. The next one carries on from where this one stopped.
const (
	bindTries = 32
	lookLimit = 4096
)

// SourcePorts gives upstream sockets their ports. It is safe for concurrent use.
//
// The kernel would pick at random: sometimes a port that a server still takes
// for a departed player, or one that a route is about to need. This goes round
// the ephemeral range in order, and steps over the public ports.
type SourcePorts struct {
	candidates []uint16
	next       atomic.Uint64
	routes     [1 << 16]atomic.Int32 // how many want each port
	restUntil  [1 << 16]atomic.Int64 // on the loops' clock
}

// NewSourcePorts uses the host's ephemeral ports, less those that the host
// reserves and the given public ranges.
func NewSourcePorts(public []route.PortRange) (*SourcePorts, error) {
	ephemeral := route.PortRange{First: 32768, Last: 60999} // Linux's default
	if r := sysctlPorts("ip_local_port_range"); len(r) == 1 {
		ephemeral = r[0]
	}
	var excluded [1 << 16]bool
	for _, r := range append(sysctlPorts("ip_local_reserved_ports"), public...) {
		for i := range r.Len() {
			excluded[r.At(i)] = true
		}
	}
	s := &SourcePorts{}
	for i := range ephemeral.Len() {
		if port := ephemeral.At(i); !excluded[port] {
			s.candidates = append(s.candidates, port)
		}
	}
	if len(s.candidates) == 0 {
		return nil, fmt.Errorf("no source port is left: public and reserved ports cover all of net.ipv4.ip_local_port_range (%s)", ephemeral)
	}
	s.next.Store(rand.Uint64N(uint64(len(s.candidates))))
	return s, nil
}

// Len is the number of ports.
func (s *SourcePorts) Len() int { return len(s.candidates) }

// Exclude keeps a route's port from being handed out, until Restore.
func (s *SourcePorts) Exclude(port uint16) { s.routes[port].Add(1) }

// Restore undoes one Exclude.
func (s *SourcePorts) Restore(port uint16) { s.routes[port].Add(-1) }

// Rest keeps a port from being handed out until the given time, at least. Once
// a worker has the port, only that one may call it.
func (s *SourcePorts) Rest(port uint16, until time.Duration) {
	s.restUntil[port].Store(max(s.restUntil[port].Load(), int64(until)))
}

// bind binds fd to the next free port.
func (s *SourcePorts) bind(fd, family int, now time.Duration) (uint16, error) {
	n := uint64(len(s.candidates))
	for seen, tries := uint64(0), 0; seen < min(n, lookLimit) && tries < bindTries; seen++ {
		port := s.candidates[s.next.Add(1)%n]
		if s.routes[port].Load() > 0 || time.Duration(s.restUntil[port].Load()) > now {
			continue
		}
		tries++
		if err := unix.Bind(fd, sock.Sockaddr(netip.AddrPortFrom(sock.Wildcard(family), port))); !errors.Is(err, unix.EADDRINUSE) {
			return port, err
		}
	}
	return 0, unix.EADDRINUSE
}

// sysctlPorts reads "32768 60999" or "8080,9000-9100". What can't be read is left out.
func sysctlPorts(name string) []route.PortRange {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/" + name)
	var ranges []route.PortRange
	for item := range strings.SplitSeq(string(text), ",") {
		if r, err := route.ParsePortRange(strings.Join(strings.Fields(item), "-")); err == nil {
			ranges = append(ranges, r)
		}
	}
	return ranges
}
