package load

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/bench/lab"
)

// floodBurst is small, so that the flood never keeps the generator from its players for long.
const floodBurst = 16

// Flood is datagrams to one server, each from a new source.
type Flood struct {
	Server, Sources, Rate int
	Answered              bool     // whether the server answers them
	Hellos                [][]byte // if there are any, every other datagram is one of them
}

// Duration is how long the flood takes.
func (fl Flood) Duration() time.Duration {
	return time.Duration(fl.Sources) * time.Second / time.Duration(fl.Rate)
}

// Flood returns what sends the part of fl that is due, and notes how long the whole took.
// It takes longer than fl.Duration if the generator can't hold the rate.
func (d *Datagrams) Flood(fl Flood, took *time.Duration) func() (finished bool) {
	h, start, sent := header{size: minSize, server: uint16(fl.Server), kind: forged}, clock(), 0
	if fl.Answered {
		h.kind = forgedEcho
	}
	to := rawAddr(d.endpoints(fl.Server))
	return func() bool {
		due := min(int((clock()-start).Seconds()*float64(fl.Rate)), fl.Sources)
		for end := min(due, sent+floodBurst); sent < end; sent++ {
			if fl.Hellos != nil && sent%2 == 1 {
				d.players.queueMessage(fl.Hellos[sent/2%len(fl.Hellos)], lab.ForgedAddr(sent), to)
			} else {
				d.players.queue(h, lab.ForgedAddr(sent), to)
			}
		}
		if sent == fl.Sources && *took == 0 {
			*took = clock() - start
		}
		return sent == fl.Sources
	}
}

// ForgedDelivered counts the datagrams that have reached a server, and were not a player's own.
func (d *Datagrams) ForgedDelivered() int { return d.forgedDelivered }

// Sources returns the address that each of so many players' server last saw.
func (d *Datagrams) Sources(players int) []netip.AddrPort {
	sources := make([]netip.AddrPort, players)
	for i := range sources {
		raw := &d.returnAddrs[i]
		sources[i] = netip.AddrPortFrom(netip.AddrFrom4(raw.Addr), raw.Port)
	}
	return sources
}
