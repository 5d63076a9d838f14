package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/proxyproto"
	"gameserver.relay/relay/internal/wire/query"
)

const (
	// maxReply is as much of a datagram as is searched for the answer.
	maxReply = 2048

	// maxReplies ends a check of a backend that sends one wrong datagram after another.
	maxReplies = 8

	// bindAttempts allows for source ports that another program has.
	bindAttempts = 8
)

// probe is all that decides what a check sends, and where. That is always the backend's own address.
type probe struct {
	backend netip.AddrPort // the one that is checked
	check   route.HealthCheck
	header  route.Header
	sidecar netip.AddrPort // zero without one
}

// probeOf leaves out a PROXY header if the check has a port of its own, which is not for players. It asks
// a game behind a sidecar directly, since the sidecar would take each check for a new player.
func probeOf(policy *route.Policy, backend netip.AddrPort) probe {
	p := probe{backend: backend, check: policy.Health.WithDefaults()}
	if port := uint16(p.check.Port); port != 0 {
		p.backend = netip.AddrPortFrom(backend.Addr(), port)
	}
	if policy.Sidecar.On() {
		p.sidecar = policy.DialAddr(backend)
	} else if p.backend == backend && policy.Header > route.NoHeader {
		p.header = policy.Header
	}
	return p
}

// run makes one check. It returns an error instead of a failure if this host is at fault.
func (c *Checker) run(ctx context.Context, t *target) (Failure, error) {
	p := &t.probe
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.check.Timeout))
	defer cancel()
	c.options.CountDescriptors(1)
	defer c.options.CountDescriptors(-1)

	if p.sidecar.IsValid() { // players reach the game only through it
		if err := connect(ctx, p.sidecar, route.NoHeader); err != nil {
			f, err := p.explain(err)
			return Failure{NoSidecar, fmt.Sprintf("its sidecar or agent at %s: %s", p.sidecar, f.Detail)}, err
		}
	}
	if q := query.For(p.check); q != nil {
		return p.explain(c.ask(ctx, t, q))
	}
	return p.explain(connect(ctx, p.backend, p.header))
}

// connect opens a connection, and closes it.
func connect(ctx context.Context, to netip.AddrPort, header route.Header) error {
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", to.String())
	if errors.Is(err, syscall.ECONNRESET) { // it has accepted, and hung up before the dial returned
		return nil
	} else if err != nil {
		return err
	}
	defer conn.Close()
	if conn.LocalAddr().String() == conn.RemoteAddr().String() { // a socket on this host can connect to itself
		return syscall.ECONNREFUSED
	}
	if b := proxyHeader(conn, header, route.TCP); b != nil {
		_, _ = conn.Write(b) // it has accepted, which is all that the check asks
	}
	return nil
}

// proxyHeader has the check's real addresses, since few games know the header that has none.
func proxyHeader(conn net.Conn, version route.Header, protocol route.Protocol) []byte {
	type address interface{ AddrPort() netip.AddrPort }
	h := proxyproto.Header{Source: conn.LocalAddr().(address).AddrPort(), Destination: conn.RemoteAddr().(address).AddrPort()}
	return h.Append(nil, version, protocol)
}

// wrongAnswer is the start of a datagram that isn't the answer.
type wrongAnswer string

func (w wrongAnswer) Error() string { return fmt.Sprintf("a wrong answer, %+q", string(w)) }

// ask sends a query, and waits for its answer. It answers one challenge at most.
func (c *Checker) ask(ctx context.Context, t *target, q query.Query) error {
	p, last := &t.probe, t.sourcePort
	conn, err := c.dialUDP(t)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	// A backend that remembers the port may take a second header for payload, and one
	// that has restarted needs it. There is no telling which, so the request goes both ways.
	if last != 0 && last == t.sourcePort {
		if _, err := conn.Write(q.Request()); err != nil {
			return err
		}
	}
	header := proxyHeader(conn, p.header, route.UDP)
	if _, err := conn.Write(slices.Concat(header, q.Request())); err != nil {
		return err
	}
	if p.header != route.V2Every {
		header = nil
	}
	var wrong error
	buffer, challenged := make([]byte, maxReply), false
	for range maxReplies {
		n, err := conn.Read(buffer)
		if err != nil && wrong == nil {
			return err
		} else if err != nil {
			break
		}
		switch answered, next := q.Read(buffer[:n]); {
		case answered:
			return nil
		case next != nil && !challenged:
			challenged = true
			if _, err := conn.Write(slices.Concat(header, next)); err != nil {
				return err
			}
		default:
			wrong = wrongAnswer(buffer[:min(n, 32)])
		}
	}
	return wrong
}

// dialUDP keeps the source port for the target's next check, if the backend will remember it.
func (c *Checker) dialUDP(t *target) (conn net.Conn, err error) {
	backend, remembered := t.probe.backend, t.probe.header == route.V2
	for range bindAttempts {
		port := c.options.SourcePort(backend, remembered, t.sourcePort)
		conn, err = net.DialUDP("udp", &net.UDPAddr{Port: int(port)}, net.UDPAddrFromAddrPort(backend))
		if !errors.Is(err, syscall.EADDRINUSE) {
			if remembered {
				t.sourcePort = port
			}
			break
		}
		t.sourcePort = 0
	}
	return conn, err
}

// localErrors are those of a host that is short of descriptors, memory or ports.
var localErrors = []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRINUSE, syscall.EAGAIN}

// explain sorts the outcome of a check into a failure of the backend, or an error of this host.
func (p *probe) explain(err error) (Failure, error) {
	errno, _ := errors.AsType[syscall.Errno](err)
	_, wrong := errors.AsType[wrongAnswer](err)
	switch {
	case err == nil || slices.Contains(localErrors, errno):
		return Failure{}, err
	case wrong:
		return Failure{WrongAnswer, err.Error()}, nil
	case errno == syscall.ECONNREFUSED:
		return Failure{Refused, "nothing listens on the port"}, nil
	case errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded):
		return Failure{Timeout, fmt.Sprint("no answer in ", time.Duration(p.check.Timeout))}, nil
	case errno != 0:
		return Failure{Unreachable, errno.Error()}, nil
	}
	return Failure{Unreachable, err.Error()}, nil
}
