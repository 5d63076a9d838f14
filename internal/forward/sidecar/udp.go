package sidecar

import (
	"bytes"
	"errors"
	"iter"
	"net/netip"

	"gameserver.relay/relay/internal/forward/capture"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

const (
	// maxBuffered bounds the bytes that wait for their sessions' sockets, for a millisecond as a rule.
	maxBuffered = 4 << 20

	// bufferOverhead is what even an empty datagram counts for.
	bufferOverhead = 64
)

// UDP is a listener that faces edges. A session's replies go to the edge that last sent for it.
type UDP struct {
	*udp.Listener
	pod      *Pod
	replays  encap.ReplayFilter
	capture  *capture.Capture
	sessions map[sessionKey]*session // that have sockets of their own, unlike those that the kernel translates
	bound    map[transparent.Flow]int
	buffered int // bytes, of all sessions
}

// sessionKey identifies a session whichever edge it comes through.
type sessionKey struct {
	player   netip.AddrPort
	gamePort uint16
}

type session struct {
	*udp.Session
	newest   encap.Header
	buffered []datagram        // while it is New
	bound    *transparent.Flow // nil until it has a socket
}

type datagram struct {
	payload []byte
	options mmsg.IPOptions
}

// ServeUDP turns a new listener into the Pod's.
func (p *Pod) ServeUDP(l *udp.Listener) *UDP {
	u := &UDP{Listener: l, pod: p, sessions: map[sessionKey]*session{}, bound: map[transparent.Flow]int{}}
	u.capture = capture.New(capture.Options{
		Loop: l.Loop(), Namespace: p.options.Namespace, Binder: p.binder, Counts: l.Gate.Recorder, Log: p.options.Log,
		Send: u.send, IsSession: func(f transparent.Flow) bool { return u.bound[f] > 0 }, EndSessions: u.endSessions, SetCapturing: p.setCapturing,
	})
	if p.translator != nil {
		p.translator.Start(l.Loop())
	}
	l.Intercept(u)
	return u
}

// Close frees the port and ends the sessions, but for those that the kernel translates.
func (u *UDP) Close() {
	if t := u.pod.translator; t != nil {
		t.Stop()
	}
	u.capture.Close()
	u.Listener.Close()
}

// Receive takes a datagram from an edge.
func (u *UDP) Receive(d *mmsg.Datagram) {
	receive, reason := u.receiveEncapsulated, meter.BadHeader
	if encap.IsMessage(d.Payload()) {
		receive, reason = u.receiveMessage, meter.BadMessage
	}
	switch err, t := receive(d), u.pod.translator; {
	case err == nil:
	case errors.Is(err, encap.ErrStale):
		u.Gate.Dropped(meter.StaleHeader, 1)
	case t == nil || !t.DeliverDirect(d.Flow(), d, u.Gate.Recorder):
		u.Gate.Dropped(reason, 1)
	}
}

// receiveEncapsulated takes the header off a datagram, and forwards it. If that header isn't valid, it changes nothing.
func (u *UDP) receiveEncapsulated(d *mmsg.Datagram) error {
	edge, now := d.Flow(), u.ReadTime()
	h, size, err := u.pod.udpDecoder.Decode(d.Payload(), edge.Local.Addr(), now)
	if err != nil {
		return err
	}
	if !u.replays.Accept(&h, now) {
		return encap.ErrStale
	}
	d.SetPayload(d.Payload()[size:])

	key := sessionKey{h.Player, h.Game.Port()}
	s, t := u.sessions[key], u.pod.translator
	if t != nil {
		if s == nil && t.Deliver(&h, edge.Remote.AddrPort(), d, u.Gate.Recorder) {
			u.CloseFlow(edge)
			return nil
		}
		t.Forget(edge)
	}
	if s == nil {
		var refusal meter.Reason
		if s, refusal = u.open(key, edge, h); s == nil {
			u.Gate.Dropped(refusal, 1)
			return nil
		}
	} else if h.Sender != s.newest.Sender || h.After(&s.newest) { // a late datagram doesn't say where the edge is
		s.newest = h
		s.Migrate(edge)
	}
	u.forward(s, d)
	return nil
}

func (u *UDP) forward(s *session, d *mmsg.Datagram) {
	if !s.AcceptFromPlayer(d) {
		return
	}
	d.Fragmentation = mmsg.MayFragment // the game is on loopback, so only its replies need more
	switch {
	case s.State() != udp.New:
		s.SendToBackend(d)
	case u.buffered > maxBuffered:
		u.Gate.Dropped(meter.SendBufferFull, 1)
	default:
		u.buffered += d.Len() + bufferOverhead
		s.buffered = append(s.buffered, datagram{bytes.Clone(d.Payload()), d.IPOptions})
	}
}

// open starts a session, and asks for a socket that has the player's address.
func (u *UDP) open(key sessionKey, edge mmsg.Flow, h encap.Header) (*session, meter.Reason) {
	opened, refusal := u.Open(h.Player, edge, func() { u.forget(key) })
	if opened == nil {
		return nil, refusal
	}
	s := &session{Session: opened, newest: h}
	u.sessions[key] = s
	u.pod.binder.Bind(transparent.Flow{Protocol: route.UDP, Player: h.Player, Game: h.Game}, func(socket transparent.Socket, err error) {
		u.Post(func() {
			if err == nil {
				err = u.connect(s, socket)
			}
			u.flush(s, err)
		})
	})
	return s, meter.None
}

func (u *UDP) endSessions(picked capture.Picker) {
	for key, s := range u.sessions {
		if flow := s.Flow(); picked(key.player, flow.Remote.AddrPort(), key.gamePort, s.LastSeen(meter.ToServer)) {
			s.Close(meter.EndIdle)
		}
	}
	if t := u.pod.translator; t != nil {
		t.EndUDP(picked)
	}
}

// forget is for a session that has ended.
func (u *UDP) forget(key sessionKey) {
	if bound := u.sessions[key].bound; bound != nil {
		u.pod.binder.Release(*bound)
		if u.bound[*bound]--; u.bound[*bound] == 0 {
			delete(u.bound, *bound)
		}
	}
	delete(u.sessions, key)
}

func (u *UDP) connect(s *session, socket transparent.Socket) error {
	if err := s.Connect(socket.FD, socket.Game); err != nil {
		u.pod.binder.Release(socket.Flow)
		return err
	}
	s.bound = &socket.Flow
	u.bound[socket.Flow]++
	return nil
}

// flush sends the datagrams that have waited for the session's socket. If err says
// that there is none, it drops them and ends the session.
func (u *UDP) flush(s *session, err error) {
	for _, d := range s.buffered {
		if u.buffered -= len(d.payload) + bufferOverhead; err != nil {
			u.Gate.Dropped(meter.ReasonFor(err), 1)
		} else {
			s.SendCopyToBackend(d.payload, d.options)
		}
	}
	if s.buffered = nil; err != nil {
		s.Close(meter.EndFailed)
	}
}

// Sessions describes the sessions for an operator, with the address that the game sees.
func (u *UDP) Sessions(picks meter.Picker) iter.Seq[meter.Session] {
	return func(yield func(meter.Session) bool) {
		for _, s := range u.sessions {
			d := s.Describe()
			if d.Backend = s.newest.Game; s.bound != nil {
				d.Source, d.Backend = s.bound.Player, s.bound.Game
			}
			if picks(d.Address) && !yield(d) {
				return
			}
		}
		u.pod.translated(route.UDP, picks)(yield)
	}
}
