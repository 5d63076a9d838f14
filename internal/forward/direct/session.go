package direct

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/control"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

const (
	// firstDelay lets a server browser's query end without a request. Later ones double it, up to maxDelay.
	firstDelay = 10 * time.Millisecond
	maxDelay   = 5 * time.Second

	// A player who has sent for this long with no reply may have lost their translation, as
	// when an agent has been reinstalled. The request is then repeated, which puts it back.
	suspectSilence = 500 * time.Millisecond

	// After so many such requests in a row with no answer, the Pod may have only a sidecar, so the headers return.
	maxUnanswered = 5
)

// session is a udp.Mapping.
type session struct {
	*udp.Session
	client *control.Client
	tenant string

	timer   loop.Timer
	request *control.Request // may be nil
	delay   time.Duration

	direct     bool
	renewedFor time.Duration // the player's last datagram when the request was last repeated
	unanswered int
}

// Open has a session ask for its translation in a moment.
func (m *Mapper) Open(of *udp.Session) udp.Mapping {
	s := &session{Session: of, client: m.Client, tenant: of.Listener().Gate.Route.Tenant, delay: firstDelay}
	s.schedule()
	return s
}

func (s *session) Close() {
	s.request.Cancel()
	s.client.Loop().Cancel(&s.timer)
}

func (s *session) schedule() {
	l, delay := s.client.Loop(), s.delay
	if s.direct {
		delay = 2 * suspectSilence
	}
	s.delay = min(2*s.delay, maxDelay)
	l.Schedule(&s.timer, l.Now()+delay, s)
}

// Expire makes a request if there is reason to.
func (s *session) Expire(time.Duration) {
	sent := s.LastSeen(meter.ToServer)
	if s.direct && (sent-s.LastSeen(meter.ToPlayer) < suspectSilence || sent <= s.renewedFor) {
		s.unanswered = 0
		s.schedule()
		return
	}
	pod, d := s.client.Pod(s.tenant, s.Upstream()), s.Describe()
	if !s.direct && !pod.Probe() {
		s.schedule()
		return
	}
	s.renewedFor = sent
	s.request = pod.Ask(encap.Message{
		Type: encap.Map, Protocol: route.UDP, Edge: netip.AddrPortFrom(pod.Source(), s.SourcePort()),
		Player: s.ShownPlayer(), GamePort: d.Backend.Port(), Lifetime: s.Listener().Timeout(true),
	}, s.answered)
}

func (s *session) answered(answer *encap.Message) {
	switch s.request = nil; {
	case answer == nil:
		if s.unanswered++; s.unanswered >= maxUnanswered {
			s.direct = false
		}
	case answer.Result != encap.Done:
		s.direct, s.delay = false, maxDelay
	default:
		s.direct, s.unanswered = s.direct || answer.LastTag == s.LastTag(), 0
	}
	s.SetDirect(s.direct)
	s.schedule()
}
