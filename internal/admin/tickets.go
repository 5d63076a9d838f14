package admin

import (
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/ticketed"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/ticket"
)

// ticketsOf returns nil for a route that needs none.
func ticketsOf(lock *route.Tickets) *api.Tickets {
	if !lock.On() {
		return nil
	}
	t := &api.Tickets{Keys: countLines(lock.Keys), Withdrawn: countLines(lock.Withdrawn)}
	if lock.KeysUnknown {
		t.Keys = 0
	}
	if lock.Since != 0 {
		t.Since = time.Unix(int64(lock.Since), 0).UTC()
	}
	return t
}

func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(text, "\n") + 1
}

// ticketHandler tells an operator what an edge never tells a client: why a ticket is refused. It opens no session and counts no drop.
func ticketHandler(f *forward.Forwarder) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		message, decodeErr := base64.RawURLEncoding.DecodeString(r.FormValue("hello"))
		hello, err := ticket.ParseHello(message)
		if decodeErr != nil || err != nil || len(hello.Message) != len(message) {
			http.Error(w, "give one hello in the URL-safe form of base64, without padding: /ticket?hello=HELLO", http.StatusBadRequest)
			return
		}
		var verifier ticketed.Verifier
		body := api.TicketVerdicts{Time: time.Now().UTC(), Routes: []api.TicketVerdict{}}
		for s := range f.Routes(string(hello.Body.Server())) {
			verdict := judgeTicket(&verifier, &hello, &s.Tickets, body.Time)
			body.Routes = append(body.Routes, api.TicketVerdict{Protocol: s.Protocol.String(), Address: s.Addr, Port: s.Port, Verdict: verdict})
		}
		writeJSON(w, body)
	}
}

// judgeTicket tells apart the causes that share a drop reason.
func judgeTicket(v *ticketed.Verifier, h *ticket.Hello, lock *route.Tickets, now time.Time) string {
	switch t, refusal := v.Verify(h.Body, h.Tag, lock, now); {
	case !lock.On():
		return api.TicketNotNeeded
	case refusal == meter.ExpiredTicket && h.Body.Issued().Unix() < int64(lock.Since):
		return api.TicketEarlierServer
	case refusal == meter.ExpiredTicket:
		return api.TicketExpired
	case refusal == meter.WithdrawnTicket:
		return api.TicketWithdrawn
	case refusal != meter.None:
		return api.TicketUnknownKey
	case h.Verify(t) == nil:
		return api.TicketDamagedSecret
	}
	return api.TicketValid
}
