package outbound

import (
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// maxOffers has room for every edge of a large install, on a few of the game's ports.
const maxOffers = 4 * route.MaxPeers

// Pod is what a Capture needs of its sidecar or agent.
type Pod struct {
	Loop      *loop.Loop
	Namespace *netns.Namespace
	Binder    *transparent.Binder
	Counts    meter.Recorder
	Log       *slog.Logger

	Send      func(*encap.Message, mmsg.Flow) // to an edge
	IsSession func(transparent.Flow) bool     // the game's datagrams on such a flow are replies, which take loopback too
}

// Capture passes a game's datagrams for strangers to an edge. It belongs to the Pod's loop.
type Capture struct {
	pod     Pod
	ports   map[netip.AddrPort]*port // by the game's address
	readers map[int]*reader          // by family
	offers  int
	prune   loop.Timer
	logged  bool
	closed  bool
}

// port is one of the game's, and the offers that edges have made for it.
type port struct {
	capture *Capture
	game    netip.AddrPort
	offers  []*received // the first is in use, so that a master server keeps seeing one address
	timer   loop.Timer
	rate    admit.GCRA

	networks string // that are captured, or are about to be
	allowed  route.Networks
	applying int // changes that the Binder has yet to make
	err      error
}

type received struct {
	encap.Message
	networks string
	from     mmsg.Flow
	until    time.Duration
}

// NewCapture returns a Capture that has no offers. What an earlier process captured stays so while edges can still renew it.
func NewCapture(p Pod) *Capture {
	c := &Capture{pod: p, ports: map[netip.AddrPort]*port{}, readers: map[int]*reader{}}
	p.Loop.Schedule(&c.prune, p.Loop.Now()+offerLifetime, c)
	return c
}

// Expire removes the captures of an earlier process that no edge has renewed.
func (c *Capture) Expire(time.Duration) { c.pod.Binder.PruneCaptures() }

// Close leaves the routing rules to the Binder.
func (c *Capture) Close() {
	c.closed = true
	c.pod.Loop.Cancel(&c.prune)
	for _, p := range c.ports {
		c.pod.Loop.Cancel(&p.timer)
	}
	for _, r := range c.readers {
		c.pod.Loop.Close(r.fd)
	}
}

// Offer takes an edge's offer, renewal or withdrawal. It returns false if the result isn't known yet, and the edge will ask again.
func (c *Capture) Offer(m *encap.Message, from mmsg.Flow) (_ encap.Result, known bool) {
	game := netip.AddrPortFrom(from.Local.Addr(), m.GamePort)
	if err := c.openReader(sock.Family(game.Addr())); err != nil {
		c.logOnce(err)
		return encap.Unsupported, true
	}
	p := c.ports[game]
	if p == nil {
		p = &port{capture: c, game: game}
		c.ports[game] = p
	}
	o := &received{*m, string(m.Body), from, c.pod.Loop.Now() + m.Lifetime}
	o.Body = nil
	switch i := slices.IndexFunc(p.offers, func(old *received) bool { return old.Edge == m.Edge }); {
	case i >= 0 && (m.Lifetime > 0 || p.offers[i].ID == m.ID): // a process that has been replaced can't withdraw its successor's
		p.offers[i] = o
	case i < 0 && c.offers < maxOffers:
		p.offers, c.offers = append(p.offers, o), c.offers+1
	}
	if p.Expire(c.pod.Loop.Now()); p.err != nil {
		return encap.Refused, true
	}
	return encap.Done, p.applying == 0
}

// Expire drops the offers that have lapsed, and captures the networks of the first that is left.
func (p *port) Expire(now time.Duration) {
	c, before := p.capture, len(p.offers)
	p.offers = slices.DeleteFunc(p.offers, func(o *received) bool { return o.until <= now })
	if c.offers -= before - len(p.offers); len(p.offers) == 0 {
		c.pod.Loop.Cancel(&p.timer)
		delete(c.ports, p.game)
		p.apply("", netip.Addr{})
		return
	}
	first := p.offers[0]
	if c.pod.Loop.Schedule(&p.timer, first.until, p); first.networks != p.networks || p.err != nil {
		p.apply(first.networks, first.Edge.Addr())
	}
}

func (p *port) apply(networks string, edge netip.Addr) {
	c := p.capture
	if p.applying > 1 && networks != "" { // the next offer tries again
		return
	}
	p.networks, p.applying = networks, p.applying+1
	p.allowed, _ = route.ParseNetworks(networks) // none, if an edge has sent nonsense
	c.pod.Binder.Capture(p.game, p.allowed.Prefixes(), edge, func(err error) {
		c.pod.Loop.Post(func() {
			if p.applying, p.err = p.applying-1, err; err != nil && !c.closed {
				c.logOnce(err)
			}
		})
	})
}

func (c *Capture) logOnce(err error) {
	if !c.logged {
		c.logged = true
		c.pod.Log.Error("can't capture the game's outbound datagrams", "error", err)
	}
}

// captured takes any datagram that has passed over the Pod's loopback interface.
func (c *Capture) captured(from, to netip.AddrPort, payload []byte) {
	p := c.ports[from]
	if p == nil || !p.allowed.Contains(to.Addr()) || c.pod.IsSession(transparent.Flow{Protocol: route.UDP, Player: to, Game: from}) {
		return
	}
	// The edge enforces the rate, and counts what is over it. This only keeps one game from occupying the edge.
	o := p.offers[0]
	if rate := route.Limit(min(2*uint64(o.Rate), uint64(route.Unlimited))); rate.Limited() && !p.rate.Allow(c.pod.Loop.Now(), rate, time.Second) {
		c.pod.Counts.Dropped(meter.OutboundRate, 1)
		return
	}
	c.pod.Counts.Counters.Outbound++
	c.pod.Send(&encap.Message{Type: encap.Outbound, ID: o.ID, Key: o.Key, Player: to, GamePort: from.Port(), Body: payload}, o.from)
}
