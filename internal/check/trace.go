package check

import (
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// unrouted are the drops of what never found its route, which only an edge's totals have.
var unrouted = []string{"unknown_token", "unknown_name", "bad_header"}

// trace is what the edges saw on a probe's route while it was under way. Any of it may be other players'.
type trace struct {
	complete bool // every edge that runs was read, before and after
	listed   bool // and showed its sessions
	busy     bool // the route had sessions already

	session   *api.Session // the probe's own, if it can be told
	newcomers int          // sessions that opened
	bytes     api.Both
	drops     map[string]uint64
	unrouted  map[string]uint64 // on any of the edges' ports
	options   string            // the route's
}

func traceOf(p probe, before, after []edge) trace {
	t := trace{complete: len(after) > 0, listed: true, drops: map[string]uint64{}, unrouted: map[string]uint64{}}
	for i, now := range after {
		if now.err != nil {
			t.complete = t.complete && now.stopped()
			continue
		}
		t.listed = t.listed && before[i].listed && now.listed
		t.addCounters(p, before[i], now)
		t.addSessions(p, before[i].sessions, now.sessions)
	}
	return t
}

func (t *trace) addCounters(p probe, before, after edge) {
	for _, reason := range unrouted {
		if n := rise(before.status.Drops[reason], after.status.Drops[reason]); n > 0 {
			t.unrouted[reason] += n
		}
	}
	was, is := before.route(p.protocol(), p.Port), after.route(p.protocol(), p.Port)
	if was == nil || is == nil {
		return
	}
	t.busy, t.options = t.busy || was.Sessions > 0, is.Options
	t.bytes.ToServer += rise(was.Bytes.ToServer, is.Bytes.ToServer)
	t.bytes.ToPlayer += rise(was.Bytes.ToPlayer, is.Bytes.ToPlayer)
	for reason, total := range is.Drops {
		if n := rise(was.Drops[reason], total); n > 0 && reason != "unknown_source" { // no player causes that one
			t.drops[reason] += n
		}
	}
}

// addSessions knows the probe's by its port alone, which a NAT on the way mostly keeps.
func (t *trace) addSessions(p probe, before, after []api.Session) {
	for _, s := range after {
		old := slices.ContainsFunc(before, func(o api.Session) bool { return o.Protocol == s.Protocol && o.Port == s.Port && o.Player == s.Player })
		if s.Protocol != p.protocol() || s.Port != p.Port || old {
			continue
		}
		if t.newcomers++; s.Player.Port() == p.from.Port() {
			t.session = &s
		}
	}
}

// rise allows for a counter that has started again.
func rise(before, after uint64) uint64 {
	if after < before {
		return after
	}
	return after - before
}

// forwarded reports whether the probe is known to have been sent on to the Pod.
func (t trace) forwarded(p probe) bool {
	if t.session != nil {
		return p.protocol() == "udp" || t.session.Answered
	}
	return !t.busy && t.newcomers <= 1 && t.bytes.ToServer > 0 && len(t.drops) == 0
}

// absent reports whether the probe is known to have got no session.
func (t trace) absent(p probe) bool {
	// A UDP session stays to be listed, but a connection may have come and gone.
	outlived := p.protocol() == "udp" || p.conn == nil || p.err == nil && !p.answered
	return t.complete && t.session == nil && t.newcomers == 0 && (t.bytes.ToServer == 0 || t.listed && outlived)
}
