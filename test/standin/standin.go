// Package standin is a game server for tests, on gnet. It answers each datagram
// and each line with its own name, a colon, and what it was sent. In that, it
// replaces From with the sender's address.
package standin

import (
	"bytes"
	"context"
	"fmt"

	"github.com/panjf2000/gnet/v2"
)

// From stands for the address that the server sees.
const From = "{from}"

// Server is a running stand-in.
type Server struct {
	gnet.BuiltinEventEngine
	prefix  []byte
	engine  gnet.Engine
	started chan struct{}
	done    chan error
}

// Start listens on addresses such as "udp://192.0.2.1:7777" and "tcp://[::1]:7777".
func Start(name string, addresses ...string) (*Server, error) {
	s := &Server{prefix: []byte(name + ":"), started: make(chan struct{}), done: make(chan error, 1)}
	go func() {
		// The default buffer holds a second of a match, and a busy machine can keep a process waiting for longer.
		s.done <- gnet.Rotate(s, addresses, gnet.WithReuseAddr(true), gnet.WithSocketRecvBuffer(4<<20), gnet.WithLogger(quiet{}))
	}()
	select {
	case <-s.started:
		return s, nil
	case err := <-s.done:
		return nil, fmt.Errorf("start game server %s: %w", name, err)
	}
}

// Stop frees the server's ports.
func (s *Server) Stop() {
	_ = s.engine.Stop(context.Background())
}

// OnBoot is called by gnet once the sockets are bound.
func (s *Server) OnBoot(engine gnet.Engine) gnet.Action {
	s.engine = engine
	close(s.started)
	return gnet.None
}

// OnTraffic is called by gnet for each datagram, and whenever a stream has more.
func (s *Server) OnTraffic(c gnet.Conn) gnet.Action {
	data, _ := c.Peek(-1)
	if c.LocalAddr().Network() == "udp" {
		_, _ = c.Write(s.answer(c, data))
		return gnet.None
	}
	whole := data[:bytes.LastIndexByte(data, '\n')+1]
	for line := range bytes.Lines(whole) {
		if _, err := c.Write(s.answer(c, line)); err != nil {
			return gnet.Close
		}
	}
	if len(whole) > 0 { // to gnet, zero means everything
		_, _ = c.Discard(len(whole))
	}
	return gnet.None
}

func (s *Server) answer(c gnet.Conn, message []byte) []byte {
	return append(bytes.Clone(s.prefix), bytes.Replace(message, []byte(From), []byte(c.RemoteAddr().String()), 1)...)
}

type quiet struct{}

func (quiet) Debugf(string, ...any)             {}
func (quiet) Infof(string, ...any)              {}
func (quiet) Warnf(string, ...any)              {}
func (quiet) Errorf(string, ...any)             {}
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
