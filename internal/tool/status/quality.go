package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/verdict"
)

// sessionRates returns a function that gives a session's rates since an earlier reading of it, by its edge's clock.
func sessionRates(edge string, earlier []api.Session) func(*api.Session) Rates {
	index := indexSessions(edge, earlier)
	return func(now *api.Session) Rates { return ratesOfSession(index[verdict.IDOf(edge, now)], now) }
}

func indexSessions(edge string, sessions []api.Session) map[verdict.SessionID]*api.Session {
	index := make(map[verdict.SessionID]*api.Session, len(sessions))
	for i := range sessions {
		index[verdict.IDOf(edge, &sessions[i])] = &sessions[i]
	}
	return index
}

// ratesOfSession counts from the session's start if then is nil.
func ratesOfSession(then, now *api.Session) Rates {
	if then == nil || then.AgeSeconds >= now.AgeSeconds {
		then = &api.Session{}
	}
	return ratesBetween(then.Traffic, now.Traffic, time.Duration((now.AgeSeconds-then.AgeSeconds)*float64(time.Second)))
}

func (s sample) sessionsOf(edge string) []api.Session {
	if i := slices.IndexFunc(s, func(r reading) bool { return r.name == edge }); i >= 0 {
		return s[i].sessions
	}
	return nil
}

// quality has a table for each protocol. The sessions of an edge of 0.2.0 have no figures, and are left out.
func quality(sessions []Session) string {
	udp := table{{"UDP PLAYER", "PACKETS", "PACKETS/S", "BYTES", "JITTER MS", "LONGEST GAP MS", "DROPS"}}
	tcp := table{{"TCP PLAYER", "BYTES", "RTT MS", "RETRANSMISSIONS", "OUT OF ORDER"}}
	for _, s := range sessions {
		bytes := pair(formatCount, s.Bytes.ToServer, s.Bytes.ToPlayer)
		if player, server := s.FromPlayer, s.FromServer; player != nil && server != nil {
			udp.add(formatAddr(s.Player), pair(formatCount, s.Packets.ToServer, s.Packets.ToPlayer),
				pair(formatRate, s.PerSecond.Packets.ToServer, s.PerSecond.Packets.ToPlayer), bytes,
				pair(formatMillis, player.JitterSeconds, server.JitterSeconds), pair(formatMillis, player.LongestGapSeconds, server.LongestGapSeconds), formatDrops(s.Drops))
		}
		if player, server := s.PlayerLeg, s.ServerLeg; player != nil && server != nil {
			tcp.add(formatAddr(s.Player), bytes, pair(formatMillis, player.RTTSeconds, server.RTTSeconds),
				pair(formatCount, player.Retransmissions, server.Retransmissions), pair(formatCount, player.OutOfOrder, server.OutOfOrder))
		}
	}
	tables := join(udp.String(), tcp.String())
	if tables == "" {
		return ""
	}
	return tables + "In each pair, the first figure is the player's and the second is the server's.\n"
}

// join puts an empty line between the sections that aren't empty.
func join(sections ...string) string {
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}

func pair[T any](format func(T) string, player, server T) string {
	return format(player) + "/" + format(server)
}

func formatCount(n uint64) string { return formatRate(float64(n)) }

func formatMillis(seconds float64) string {
	if seconds < 0.00995 {
		return fmt.Sprintf("%.1f", 1000*seconds)
	}
	return fmt.Sprintf("%.0f", 1000*seconds)
}

func formatDrops(drops map[string]uint64) string {
	var cells []string
	for _, reason := range slices.Sorted(maps.Keys(drops)) {
		cells = append(cells, formatCount(drops[reason])+" "+reason)
	}
	return strings.Join(cells, ", ")
}
