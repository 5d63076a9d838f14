package contestant

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"strconv"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/internal/forward/sock"
)

// GnetCommand is the argument on which this program must call ServeGnet with the next one.
const GnetCommand = "gnet"

// gnetEngine is a UDP relay on gnet's engine. It leaves TCP alone, since the
// engine can't stop reading from a sender that is faster than its receiver.
func gnetEngine() Contestant {
	c := Contestant{
		Name: "gnet",
		Can:  func(p Plan) bool { return !p.TCP && !p.Churn },
		Start: func(l *lab.Lab, p Plan) (*Running, error) {
			return launch(l, p, "", "/proc/self/exe", GnetCommand, strconv.Itoa(p.Servers))
		},
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "github.com/panjf2000/gnet/v2" {
				c.Version = module.Version
			}
		}
	}
	return c
}

// ServeGnet relays for so many servers, on one event loop.
func ServeGnet(servers string) error {
	n, err := strconv.Atoi(servers)
	if err != nil {
		return err
	}
	var addresses []string
	for i := range n {
		addresses = append(addresses, fmt.Sprintf("udp4://%s", lab.PublicAddr(i)))
	}
	return gnet.Rotate(&gnetRelay{sessions: map[gnetKey]*gnetSession{}}, addresses,
		gnet.WithNumEventLoop(1), gnet.WithSocketRecvBuffer(socketBuffer), gnet.WithSocketSendBuffer(socketBuffer))
}

// gnetRelay has a connected socket for each session. It does less than a real
// relay must: it counts nothing, and no session expires.
type gnetRelay struct {
	gnet.BuiltinEventEngine
	sessions map[gnetKey]*gnetSession
}

type gnetKey struct {
	listener int
	player   netip.AddrPort
}

type gnetSession struct {
	listener int
	player   unix.Sockaddr
	upstream gnet.Conn
	early    [][]byte // what came before upstream was open
}

func (r *gnetRelay) OnTraffic(c gnet.Conn) gnet.Action {
	packet, _ := c.Next(-1)
	if s, fromServer := c.Context().(*gnetSession); fromServer {
		_ = unix.Sendto(s.listener, packet, 0, s.player) // a listener's Conn lasts for only one packet
	} else if s := r.session(c); s.upstream == nil {
		s.early = append(s.early, bytes.Clone(packet))
	} else {
		_, _ = s.upstream.Write(packet)
	}
	return gnet.None
}

func (r *gnetRelay) session(c gnet.Conn) *gnetSession {
	key := gnetKey{c.Fd(), c.RemoteAddr().(*net.UDPAddr).AddrPort()}
	s := r.sessions[key]
	if s == nil {
		s = &gnetSession{listener: key.listener, player: sock.Sockaddr(key.player)}
		r.sessions[key] = s
		server := lab.ServerAddr(c.LocalAddr().(*net.UDPAddr).Port - int(lab.PublicAddr(0).Port()))
		_, _ = c.EventLoop().Register(gnet.NewContext(context.Background(), s), net.UDPAddrFromAddrPort(server))
	}
	return s
}

func (r *gnetRelay) OnOpen(c gnet.Conn) ([]byte, gnet.Action) {
	s := c.Context().(*gnetSession)
	for _, packet := range s.early {
		_, _ = c.Write(packet)
	}
	s.upstream, s.early = c, nil
	return nil, gnet.None
}
