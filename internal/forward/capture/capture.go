// Package capture is a Pod's end of outbound traffic. It takes the offers of edges, captures what
// the game sends to the networks that they allow, and passes that to one of them.
package capture

import (
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"gameserver.relay/relay/internal/forward/admit"
	"gameserver.relay/relay/internal/forward/loop"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// A tenant may have the key, so what offers can ask for has limits.
const (
	maxOffers   = 4 * route.MaxPeers // every edge of a large install, on a few of the game's ports
	maxPorts    = 64
	maxNetworks = 1024 // a pool's list, with the holes that internal networks leave in it
)

// quietTime is how long a player must have been silent since their edge was lost, to be taken for a master server.
const quietTime = 5 * time.Second

// Picker picks sessions, given when the game last heard from each.
type Picker = func(player, edge netip.AddrPort, gamePort uint16, lastHeard time.Duration) bool

// Options are what a Capture needs of its sidecar or agent.
type Options struct {
	Loop      *loop.Loop
	Namespace *netns.Namespace
	Binder    *transparent.Binder
	Counts    meter.Recorder
	Log       *slog.Logger

	Send         func(*encap.Message, mmsg.Flow) // to an edge
	IsSession    func(transparent.Flow) bool     // the game's datagrams on such a flow are replies, which take loopback too
	EndSessions  func(Picker)
	SetCapturing func(bool)
}

// Capture passes a game's outbound datagrams to an edge. It belongs to the Pod's loop.
type Capture struct {
	options Options
	ports   map[netip.AddrPort]*port // by the game's address
	readers map[int]*reader          // by family
	offers  int
	lost    map[lostEdge]bool // whose sessions are about to be looked at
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

type lostEdge struct {
	addr     netip.Addr
	gamePort uint16
}

type received struct {
	encap.Message
	networks string
	from     mmsg.Flow
	until    time.Duration
}

// New returns a Capture that has no offers. What an earlier process captured stays so while edges can still renew it.
func New(o Options) *Capture {
	c := &Capture{options: o, ports: map[netip.AddrPort]*port{}, readers: map[int]*reader{}, lost: map[lostEdge]bool{}}
	o.Loop.Schedule(&c.prune, o.Loop.Now()+encap.MaxOfferLifetime, c)
	return c
}

// Expire removes the captures of an earlier process that no edge has renewed.
func (c *Capture) Expire(time.Duration) { c.options.Binder.PruneCaptures() }

// Close leaves the routing rules to the Binder.
func (c *Capture) Close() {
	c.closed = true
	c.options.Loop.Cancel(&c.prune)
	for _, p := range c.ports {
		c.options.Loop.Cancel(&p.timer)
	}
	clear(c.ports)
	_ = c.updateReaders() // it only closes them
}

// Offer takes an edge's offer, renewal or withdrawal. It returns false if the result isn't known yet, and the edge will ask again.
func (c *Capture) Offer(m *encap.Message, from mmsg.Flow) (_ encap.Result, known bool) {
	game := netip.AddrPortFrom(from.Local.Addr(), m.GamePort)
	if strings.Count(string(m.Body), "/") > maxNetworks || c.ports[game] == nil && len(c.ports) == maxPorts {
		return encap.Refused, true
	}
	p := c.ports[game]
	if p == nil {
		p = &port{capture: c, game: game}
		c.ports[game] = p
		if err := c.updateReaders(); err != nil {
			delete(c.ports, game)
			c.logOnce(err)
			return encap.Unsupported, true
		}
	}
	o := &received{*m, string(m.Body), from, c.options.Loop.Now() + min(m.Lifetime, encap.MaxOfferLifetime)}
	o.Body = nil
	switch i := slices.IndexFunc(p.offers, func(old *received) bool { return old.Edge == m.Edge }); {
	case i >= 0 && (m.Lifetime > 0 || p.offers[i].ID == m.ID): // a process that has been replaced can't withdraw its successor's
		if p.offers[i].ID != m.ID {
			p.edgeLost(m.Edge.Addr())
		}
		p.offers[i] = o
	case i < 0 && c.offers < maxOffers:
		p.offers, c.offers = append(p.offers, o), c.offers+1
	}
	if p.Expire(c.options.Loop.Now()); p.err != nil {
		return encap.Refused, true
	}
	return encap.Done, p.applying == 0
}

// Expire drops the offers that have lapsed, and captures the networks of the first that is left.
func (p *port) Expire(now time.Duration) {
	c, before := p.capture, len(p.offers)
	for _, o := range p.offers {
		if o.until <= now {
			p.edgeLost(o.Edge.Addr())
		}
	}
	p.offers = slices.DeleteFunc(p.offers, func(o *received) bool { return o.until <= now })
	if c.offers -= before - len(p.offers); len(p.offers) == 0 {
		c.options.Loop.Cancel(&p.timer)
		delete(c.ports, p.game)
		_ = c.updateReaders() // at worst it goes on reading this port
		p.apply("", netip.Addr{})
		return
	}
	first := p.offers[0]
	if c.options.Loop.Schedule(&p.timer, first.until, p); first.networks != p.networks || p.err != nil {
		p.apply(first.networks, first.Edge.Addr())
	}
}

// edgeLost is for an edge that has died or restarted. A master server that has answered has a session there, so the game's heartbeats
// count as replies, and keep that session alive in the Pod. A master only ever answers, so unlike a player it would never move it.
func (p *port) edgeLost(lost netip.Addr) {
	c, allowed, since := p.capture, p.allowed, p.capture.options.Loop.Now()
	if key := (lostEdge{lost, p.game.Port()}); !c.lost[key] {
		c.lost[key] = true
		time.AfterFunc(quietTime, func() {
			c.options.Loop.Post(func() {
				if delete(c.lost, key); !c.closed {
					c.options.EndSessions(func(player, edge netip.AddrPort, gamePort uint16, lastHeard time.Duration) bool {
						return edge.Addr() == lost && gamePort == key.gamePort && lastHeard < since && allowed.Contains(player.Addr())
					})
				}
			})
		})
	}
}

func (p *port) apply(networks string, edge netip.Addr) {
	c := p.capture
	if p.applying > 1 && networks != "" { // the next offer tries again
		return
	}
	p.networks, p.applying = networks, p.applying+1
	p.allowed, _ = route.ParseNetworks(networks) // none, if an edge has sent nonsense
	c.options.Binder.Capture(p.game, p.allowed.Prefixes(), edge, func(err error) {
		c.options.Loop.Post(func() {
			if p.applying, p.err = p.applying-1, err; err != nil && !c.closed {
				c.logOnce(err)
			}
			c.options.SetCapturing(c.capturing())
		})
	})
}

func (c *Capture) capturing() bool {
	for _, p := range c.ports {
		if p.networks != "" && p.applying == 0 && p.err == nil {
			return true
		}
	}
	return false
}

func (c *Capture) logOnce(err error) {
	if !c.logged {
		c.logged = true
		c.options.Log.Error("can't capture the game's outbound datagrams", "error", err)
	}
}

// captured takes any datagram that has passed over the Pod's loopback interface.
func (c *Capture) captured(from, to netip.AddrPort, payload []byte) {
	p := c.ports[from]
	if p == nil || !p.allowed.Contains(to.Addr()) || c.options.IsSession(transparent.Flow{Protocol: route.UDP, Player: to, Game: from}) {
		return
	}
	// The edge enforces the rate, and counts what is over it. This only keeps one game from occupying the edge.
	o := p.offers[0]
	if rate := route.Limit(min(2*uint64(o.Rate), uint64(route.Unlimited))); rate.Limited() && !p.rate.Allow(c.options.Loop.Now(), rate, time.Second) {
		c.options.Counts.Dropped(meter.OutboundRate, 1)
		return
	}
	c.options.Counts.Counters.Outbound++
	c.options.Send(&encap.Message{Type: encap.Outbound, ID: o.ID, Key: o.Key, Player: to, GamePort: from.Port(), Body: payload}, o.from)
}
