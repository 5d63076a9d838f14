package sessionlog

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// version changes when a field is removed or gets another meaning, and not when one is added.
const version = 1

// These are the smallest networks that are routed on the internet.
const networkBits4, networkBits6 = 24, 48

const timeFormat = "2006-01-02T15:04:05.000Z"

// commonFields are those of every line.
type commonFields struct {
	Version   int         `json:"version"`
	Type      string      `json:"type"`
	Time      string      `json:"time"`
	Protocol  string      `json:"protocol"`
	Route     string      `json:"route"`
	Namespace string      `json:"namespace"`
	Server    string      `json:"server"`
	Packets   byDirection `json:"packets"`
	Bytes     byDirection `json:"bytes"`
}

type byDirection struct {
	ToServer uint64 `json:"to_server"`
	ToPlayer uint64 `json:"to_player"`
}

type sessionLine struct {
	commonFields
	Opened     string `json:"opened"`
	Player     string `json:"player"`
	Holder     string `json:"ticket_player,omitempty"`
	Backend    string `json:"backend"`
	SourcePort uint16 `json:"source_port,omitzero"`
	Cause      string `json:"cause"`
	PlayerLeg  *leg   `json:"player_leg,omitempty"`
	ServerLeg  *leg   `json:"server_leg,omitempty"`
}

type leg struct {
	RTTSeconds      float64 `json:"rtt_seconds"`
	Segments        uint64  `json:"segments"`
	Retransmissions uint64  `json:"retransmissions"`
}

type summaryLine struct {
	commonFields
	Since      string `json:"since"`
	Ended      uint64 `json:"ended"`
	Unanswered uint64 `json:"unanswered"`
	OverRate   uint64 `json:"over_rate"`
	Lost       uint64 `json:"lost"`

	UnansweredBytes uint64 `json:"unanswered_bytes"`
}

func newCommonFields(kind string, at time.Time, r *routeID, v *meter.Volume) commonFields {
	return commonFields{
		Version: version, Type: kind, Time: formatTime(at),
		Protocol: r.listener.Protocol.String(), Route: r.listener.String(), Namespace: r.namespace, Server: r.server,
		Packets: byDirection{v.Packets[meter.ToServer], v.Packets[meter.ToPlayer]},
		Bytes:   byDirection{v.Bytes[meter.ToServer], v.Bytes[meter.ToPlayer]},
	}
}

func (r *record) line(networks bool) *sessionLine {
	line := &sessionLine{
		commonFields: newCommonFields("session", r.time, &r.route, &r.Volume),
		Opened:       formatTime(r.opened), Backend: r.backend.String(), Cause: r.cause.String(),
	}
	if networks { // and neither the ticket's name nor the source port, which can be the player's own
		line.Player = networkOf(r.player.Addr()).String()
	} else {
		line.Player, line.Holder, line.SourcePort = r.player.String(), r.holder, r.sourcePort
	}
	if r.route.listener.Protocol == route.TCP {
		line.PlayerLeg, line.ServerLeg = legOf(r.playerLeg), legOf(r.serverLeg)
	}
	return line
}

func (s *summary) line(r *routeID, since, now time.Time) *summaryLine {
	return &summaryLine{
		commonFields: newCommonFields("summary", now, r, &s.Volume), Since: formatTime(since),
		Ended: s.ended, Unanswered: s.omitted[unanswered], OverRate: s.omitted[overRate], Lost: s.omitted[lost],
		UnansweredBytes: s.unanswered.Bytes[meter.ToServer],
	}
}

func legOf(l meter.Leg) *leg { return &leg{l.RTT.Seconds(), l.Segments, l.Retransmissions} }

func formatTime(t time.Time) string { return t.UTC().Format(timeFormat) }

func networkOf(addr netip.Addr) netip.Prefix {
	if addr = addr.Unmap(); addr.Is4() {
		return netip.PrefixFrom(addr, networkBits4).Masked()
	}
	return netip.PrefixFrom(addr, networkBits6).Masked()
}
