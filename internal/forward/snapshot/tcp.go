package snapshot

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/http1"
)

// Client is an accepted socket, and what is known of its player.
type Client struct {
	FD          FD
	Player      netip.AddrPort
	Destination netip.AddrPort // zero unless a header has given it
	DSCP        route.DSCP
	Holder      string // the player that its ticket names, if it has had one
}

// Pending is a connection that has yet to say who its player is, or which route it wants.
type Pending struct {
	Client      Client
	ProxyHeader bool // has yet to be read
	Discard     int  // bytes that are left of a header
	Left        time.Duration
}

// Conn is a TCP connection. It has Attempts until it has reached its backend, and then a Server.
type Conn struct {
	Client   Client
	Backend  netip.AddrPort
	Server   FD
	Direct   bool // it has had no header
	Attempts []Attempt
	Tried    []netip.AddrPort

	ToServer, ToPlayer Stream

	HTTP   *HTTP         // nil unless it is plain HTTP to a multiplexed port
	MaxAge *MaxAge       // may be nil
	Linger time.Duration // that is left, once a side has failed
}

// Attempt is a socket that is connecting.
type Attempt struct {
	FD      FD
	Backend netip.AddrPort

	Unconnected bool // it waits for an agent's answer first
	Direct      bool // it needs no header
}

// Stream is one direction of a connection, and what is known of the socket that it reads.
type Stream struct {
	Pipe   *Pipe // nil unless bytes are in one
	Insert []byte
	Quota  int64
	Ended  bool

	MustCopy bool
	Errno    uint32 // the socket's first error, which the kernel reports only once
}

// Pipe has bytes that have been read and not yet written. They stay in it, so
// that the old process can go on if the new one fails.
type Pipe struct {
	In, Out FD
	Held    int
}

// HTTP is where a connection is in its requests and responses.
type HTTP struct {
	Framing http1.Conn
	Held    bool // the player's next bytes wait for a response to end
}

// MaxAge is when a connection is closed so that its client is balanced afresh.
type MaxAge struct{ Due, Latest time.Duration }

// KernelConn is a connection that the kernel forwards packet by packet.
type KernelConn struct {
	Key   route.Key
	Owner string

	Player, Public, Source, Backend netip.AddrPort
	AgentPort                       uint16 // 0 unless it goes through an agent
	Established                     bool
	FromPlayer, FromServer          KernelStream
}

// KernelStream is what has been seen of one direction of a KernelConn.
type KernelStream struct {
	Silence        time.Duration
	Flags          uint8
	ISN, Ack, Next uint32
}

// Descriptors lists the connection's sockets and pipes.
func (c *Conn) Descriptors() (fds []int) {
	c.descriptors(func(fd *FD) { fds = append(fds, int(*fd)) })
	return fds
}

func (c *Conn) descriptors(visit func(*FD)) {
	if visit(&c.Client.FD); len(c.Attempts) == 0 {
		visit(&c.Server)
	}
	for i := range c.Attempts {
		visit(&c.Attempts[i].FD)
	}
	for _, p := range [...]*Pipe{c.ToServer.Pipe, c.ToPlayer.Pipe} {
		if p != nil {
			visit(&p.In)
			visit(&p.Out)
		}
	}
}

func (c *Conn) valid() bool { return c.Backend.IsValid() && c.ToServer.valid() && c.ToPlayer.valid() }

func (s *Stream) valid() bool { return s.Quota >= 0 && (s.Pipe == nil || s.Pipe.Held > 0) }
