package ticketed

import (
	"strings"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/ticket"
)

const (
	// renewal is how long a ticket lasts after its holder's last hello. That is far longer than a game waits for a network to come back.
	renewal = 5 * time.Minute
	// maxSigners bounds what the keys that have been rotated out can hold.
	maxSigners = 4096
)

// Verifier checks tickets. A forged one costs an HMAC for each key, and no allocation. The zero value is ready, and is for one goroutine.
type Verifier struct {
	signers map[string]*ticket.Signer // by key
	renewed []byte
}

func (v *Verifier) signer(key string) *ticket.Signer {
	s := v.signers[key]
	if s == nil {
		if v.signers == nil || len(v.signers) == maxSigners {
			v.signers = map[string]*ticket.Signer{}
		}
		s = ticket.NewSigner(key)
		v.signers[key] = s
	}
	return s
}

// Verify returns the ticket that has a body and a tag, with its secret, or says why the route that it names refuses it.
func (v *Verifier) Verify(body ticket.Body, tag [16]byte, lock *route.Tickets, now time.Time) (ticket.Ticket, meter.Reason) {
	if !lock.On() {
		return ticket.Ticket{}, meter.BadTicket
	}
	for key := range lock.AllKeys() {
		switch t, signed := v.signer(key).Recover(body, tag); {
		case !signed:
		case !now.Before(body.Expires()) || body.Issued().Unix() < int64(lock.Since):
			return ticket.Ticket{}, meter.ExpiredTicket
		case lock.Withdraws(string(body.Player())):
			return ticket.Ticket{}, meter.WithdrawnTicket
		default:
			return t, meter.None
		}
	}
	return ticket.Ticket{}, meter.BadTicket
}

// renew returns the ticket for a UDP client's later hellos, signed with the newest key. So a player who is in a match can roam after
// their first ticket has expired or its key has been removed, and no edge has to remember that. Only
// a short life is ever signed anew, or a leaked key could be traded for lasting tickets under its successor.
func (v *Verifier) renew(t ticket.Ticket, lock *route.Tickets, now time.Time) ticket.Ticket {
	key, _, _ := strings.Cut(lock.Keys, "\n")
	newest, until := v.signer(key), now.Add(renewal)
	if _, current := newest.Recover(t.Body, t.Tag); current && t.Body.Expires().After(until) {
		return t
	}
	v.renewed = t.Body.AppendRenewed(v.renewed[:0], until)
	return newest.Sign(v.renewed)
}
