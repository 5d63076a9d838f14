package status

import (
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
)

// diagnoseTickets names only one edge, since the others have the same cause.
func (r *Report) diagnoseTickets(s sample) {
	for _, edge := range s {
		if slices.ContainsFunc(edge.routes, func(route api.Route) bool { return route.Tickets.LacksKeys() }) {
			r.fail("%s refuses every ticket for some routes, since the controller can't read the keys: see the controller's log", edge.name)
			return
		}
	}
}

// addTicketsColumn extends the table of routes, if any of them needs tickets.
func (r Report) addTicketsColumn(t table) {
	if slices.ContainsFunc(r.Routes, func(route Route) bool { return route.Tickets != nil }) {
		t.addColumns([]string{"TICKETS"}, func(i int) []string { return []string{formatTickets(r.Routes[i].Tickets)} })
	}
}

func formatTickets(t *api.Tickets) string {
	if t == nil {
		return ""
	}
	text := fmt.Sprint(t.Keys, " keys")
	switch t.Keys {
	case 0:
		text = "no keys"
	case 1:
		text = "1 key"
	}
	if t.Withdrawn > 0 {
		text += fmt.Sprintf(", %d withdrawn", t.Withdrawn)
	}
	return text
}

// addHolderColumn extends the table of sessions. It comes last, so that a name with spaces can't pass for other cells.
func (r Report) addHolderColumn(t table) {
	if slices.ContainsFunc(r.Sessions, func(s Session) bool { return s.TicketPlayer != "" }) {
		t.addColumns([]string{"TICKET OF"}, func(i int) []string { return []string{r.Sessions[i].TicketPlayer} })
	}
}
