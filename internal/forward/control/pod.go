package control

import (
	"maps"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/wire/encap"
)

const (
	// A Pod that has never answered may have a sidecar that knows no messages, so a player waits only so long for it.
	firstTimeout = 100 * time.Millisecond
	// An agent that has answered is given time to restart, since a header would get no further meanwhile.
	agentTimeout = 2 * time.Second
	firstResend  = 25 * time.Millisecond
	maxResend    = 200 * time.Millisecond

	// A Pod that doesn't translate is asked again at intervals that double between these, for as long as it has players.
	firstHelloInterval = time.Second
	maxHelloInterval   = time.Minute

	// podLifetime is how long an unused Pod is remembered. A game's address may then be another's.
	podLifetime = 2 * time.Minute
)

// Pod is what a Client knows of one sidecar or agent. Don't keep it beyond the current round.
type Pod struct {
	client *Client
	addr   netip.AddrPort
	tenant string
	codec  *encap.MessageCodec
	used   time.Duration

	source      netip.Addr // of this host, that it sees
	sourceUntil time.Duration

	translates    bool          // it has said so
	helloInterval time.Duration // 0 unless it has been found not to
	nextHello     time.Duration
}

// Pod returns the one whose sidecar or agent is at an address.
func (c *Client) Pod(tenant string, addr netip.AddrPort) *Pod {
	p := c.pods[addr]
	if p == nil || p.tenant != tenant {
		if len(c.pods) == 0 {
			c.loop.Schedule(&c.sweep, c.loop.Now()+podLifetime, c)
		}
		p = &Pod{client: c, addr: addr, tenant: tenant, codec: encap.NewMessageCodec([]encap.Key{c.options.Key.For(tenant)}, time.Time{})}
		c.pods[addr] = p
	}
	p.used = c.loop.Now()
	return p
}

// Expire forgets the Pods that are no longer used.
func (c *Client) Expire(now time.Duration) {
	if maps.DeleteFunc(c.pods, func(_ netip.AddrPort, p *Pod) bool { return now-p.used >= podLifetime }); len(c.pods) > 0 {
		c.loop.Schedule(&c.sweep, now+podLifetime, c)
	}
}

// Source is the address of this host that the Pod sees.
func (p *Pod) Source() netip.Addr {
	if now := p.client.loop.Now(); !p.source.IsValid() || now > p.sourceUntil {
		p.source, p.sourceUntil = sock.SourceFor(p.addr), now+10*time.Second
	}
	return p.source
}

// MayTranslate is false once the Pod has refused all translations, or has ignored a request for one.
// It then asks again now and then, with no player waiting for the answer.
func (p *Pod) MayTranslate() bool {
	if now := p.client.loop.Now(); p.helloInterval != 0 && now >= p.nextHello {
		p.nextHello, p.helloInterval = now+p.helloInterval, min(2*p.helloInterval, maxHelloInterval)
		p.Ask(encap.Message{Type: encap.Hello}, func(*encap.Message) {})
	}
	return p.helloInterval == 0
}

// Send sends a message once. If that fails, the message is as good as lost.
func (p *Pod) Send(m *encap.Message) {
	if s, err := p.client.socketFor(sock.Family(p.addr.Addr())); err == nil {
		_ = unix.Sendto(s.fd, p.codec.Encode(m, p.addr.Addr(), time.Now()), 0, sock.Sockaddr(p.addr))
	}
}

// Request is a Hello, a Map or a Resume that has yet to be answered.
type Request struct {
	pod              *Pod
	message          encap.Message
	done             func(*encap.Message)
	timer            loop.Timer
	resend, deadline time.Duration
}

// Ask sends a request until it is answered. In a later round it calls done with the answer, or with nil if the time is up.
func (p *Pod) Ask(m encap.Message, done func(*encap.Message)) *Request {
	c := p.client
	r := &Request{pod: p, message: m, done: done, resend: firstResend, deadline: c.loop.Now() + firstTimeout}
	if p.translates {
		r.deadline = c.loop.Now() + agentTimeout
	}
	r.message.ID = c.Subscribe(p.addr, r.finish)
	r.Expire(c.loop.Now())
	return r
}

// Expire sends the request again, or gives up.
func (r *Request) Expire(now time.Duration) {
	if now >= r.deadline {
		r.finish(nil)
		return
	}
	if r.message.Type != encap.Hello || r.resend == firstResend {
		r.pod.Send(&r.message)
	}
	r.pod.client.loop.Schedule(&r.timer, min(now+r.resend, r.deadline), r)
	r.resend = min(2*r.resend, maxResend)
}

func (r *Request) finish(answer *encap.Message) {
	r.Cancel()
	switch p := r.pod; {
	case answer != nil && answer.Result != encap.Unsupported:
		p.translates, p.helloInterval = true, 0
	case p.helloInterval == 0:
		p.translates, p.helloInterval, p.nextHello = false, firstHelloInterval, 0
	}
	r.done(answer)
}

// Cancel keeps done from being called. The request may be nil.
func (r *Request) Cancel() {
	if r != nil {
		r.pod.client.Unsubscribe(r.message.ID)
		r.pod.client.loop.Cancel(&r.timer)
	}
}
