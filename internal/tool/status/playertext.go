package status

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/tool/verdict"
)

const (
	maxOthers = 15
	textWidth = 100
)

var resultNames = map[verdict.Result]string{
	verdict.PlayerToEdge: "player to edge",
	verdict.EdgeToEdge:   "between the edges",
	verdict.TheEdge:      "the edge",
	verdict.EdgeToServer: "edge to server",
	verdict.NothingFound: "nothing wrong found",
	verdict.CantTell:     "can't tell",
}

// text has the verdicts first, so that they stay on the screen of a watch.
func (r PlayerReport) text() string {
	var sections []string
	for _, server := range r.Servers {
		for _, s := range server.Sessions {
			sections = append(sections, s.text())
		}
	}
	sections = append(sections, Problems{Warnings: r.Warnings}.lines())
	for _, server := range r.Servers {
		sections = append(sections, server.comparison(), pingTable(server.Pings))
	}
	return join(sections...)
}

func (s JudgedSession) text() string {
	var b strings.Builder
	way := s.Edge
	if s.Via.IsValid() {
		way = cmp.Or(s.ViaEdge, s.Via.String()) + " -> " + way
	}
	fmt.Fprintf(&b, "%s on %s, %s, %s\n", s.Player, escape(s.Server), formatPort(s.Protocol, netip.Addr{}, s.Port), escape(s.Path))
	if s.TicketPlayer != "" {
		fmt.Fprintf(&b, "Ticket of: %s\n", escape(s.TicketPlayer))
	}
	fmt.Fprintf(&b, "Route: player -> %s -> %s\n", escape(way), s.Backend)
	headline := resultNames[s.Verdict.Result]
	if s.Verdict.Result == verdict.NothingFound && len(s.Verdict.CantTell) > 0 {
		headline += ", but it can't tell everything"
	}
	fmt.Fprintf(&b, "Verdict: %s\n", headline)
	for _, f := range s.Verdict.Faults {
		writeItem(&b, resultNames[f.Leg], f.Evidence)
	}
	for _, text := range s.Verdict.Healthy {
		writeItem(&b, "ok", text)
	}
	for _, text := range s.Verdict.CantTell {
		writeItem(&b, "can't tell", text)
	}
	return b.String()
}

// writeItem wraps text beside its label.
func writeItem(b *strings.Builder, label, text string) {
	const indent = 20
	line := fmt.Sprintf("  %-*s", indent-2, label)
	for _, word := range strings.Fields(escape(text)) {
		if len(line) > indent && len(line)+1+len(word) > textWidth {
			fmt.Fprintln(b, line)
			line = strings.Repeat(" ", indent)
		}
		line += " " + word
	}
	fmt.Fprintln(b, line)
}

// comparison lists the player's sessions, and then others of the same protocols.
func (s PlayerServer) comparison() string {
	var rows []Session
	for _, own := range s.Sessions {
		rows = append(rows, own.Session)
	}
	others := slices.DeleteFunc(slices.Clone(s.Others), func(other Session) bool {
		return !slices.ContainsFunc(rows, func(own Session) bool { return own.Protocol == other.Protocol })
	})
	heading := fmt.Sprintf("This player, and then the other sessions of %s (%d):\n", escape(s.Name), len(others))
	if len(others) > maxOthers {
		heading = fmt.Sprintf("This player, and then %d of the %d other sessions of %s:\n", maxOthers, len(others), escape(s.Name))
	}
	return heading + quality(append(rows, others[:min(len(others), maxOthers)]...))
}
