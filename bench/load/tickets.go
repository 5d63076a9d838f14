package load

import (
	"fmt"
	"slices"
	"time"

	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/internal/wire/ticket"
)

const (
	// TicketKey signs the players' tickets.
	TicketKey = "the key of the benchmark's tickets"
	// ForgersKey signs those of a flood.
	ForgersKey = "a key that none of the routes has been given"

	// Keepalive is how often each player says hello, as the real clients do.
	Keepalive = ticket.Keepalive

	// A hello that has had no reply for helloTimeout is forgotten. None is sent again, so every loss shows.
	helloTimeout = time.Second
)

// ServerName is what a server's tickets name. It is as long as one in a cluster.
func ServerName(server int) string { return fmt.Sprintf("games/arena-x7k2p-%05d", server) }

func signTicket(signer *ticket.Signer, player, server int) ticket.Ticket {
	now := time.Now()
	body, _ := ticket.NewBody(ServerName(server), fmt.Sprintf("player-%09d", player), now, now.Add(24*time.Hour)) // these are within the limits
	return signer.Sign(body)
}

// Hellos returns a well-formed first hello for each of a game's players, with a ticket that the key has signed.
func Hellos(key string, g Game) [][]byte {
	hellos, signer := make([][]byte, g.Players), ticket.NewSigner(key)
	for player := range hellos {
		hellos[player], _ = (&ticket.Hello{Nonce: uint64(player)}).Append(nil, signTicket(signer, player, g.serverOf(player)))
	}
	return hellos
}

// holder is a player who has a ticket.
type holder struct {
	player, server int
	ticket         ticket.Ticket
	hello          ticket.Hello
	first          header // to be sent once they are welcome, if it has a kind

	// These are of their last hello.
	exchange *ticket.Exchange
	saidAt   time.Duration
}

// holders say the players' hellos.
type holders struct {
	*Datagrams
	signer   *ticket.Signer
	playing  []*holder
	waiting  []*holder // for a reply, the oldest first
	welcomes int
	message  []byte

	keepalives   int // so far
	keepaliveDue time.Duration
}

// UseTickets has a game's players join with tickets, in two round trips. From then on they send
// keepalives while any packets are exchanged, and each new player joins before their first echo.
func (d *Datagrams) UseTickets(g Game) error {
	hs := &holders{Datagrams: d, signer: ticket.NewSigner(TicketKey)}
	d.holders = hs
	d.players.takeMessages(hs.hear)
	var joined []*holder
	for len(joined) < g.Players {
		for end := min(g.Players, len(joined)+echoWindow); len(joined) < end; {
			joined = append(joined, hs.join(len(joined), g.serverOf(len(joined)), header{}))
		}
		for deadline := clock() + answerTimeout; hs.welcomes < len(joined); d.exchange(clock(), nil) {
			if clock() > deadline {
				return fmt.Errorf("only %d of %d players were welcomed", hs.welcomes, g.Players)
			}
		}
	}
	hs.playing = joined
	return nil
}

func (hs *holders) join(player, server int, first header) *holder {
	h := &holder{player: player, server: server, ticket: signTicket(hs.signer, player, server), first: first}
	hs.sayHello(h)
	return h
}

func (hs *holders) sayHello(h *holder) {
	h.hello.Nonce++
	hs.message, h.exchange = h.hello.Append(hs.message[:0], h.ticket)
	h.saidAt = clock()
	hs.waiting = append(slices.DeleteFunc(hs.waiting, func(other *holder) bool { return other == h || h.saidAt-other.saidAt > helloTimeout }), h)
	hs.players.queueMessage(hs.message, lab.PlayerAddr(h.player), rawAddr(hs.endpoints(h.server)))
}

// hear finds whose a reply is by its MAC, since the players' socket doesn't say which address
// it was sent to. Replies come in the order of their hellos, so the first try is nearly always right.
func (hs *holders) hear(message []byte) {
	for i, h := range hs.waiting {
		reply, ok := h.exchange.ParseReply(message, h.ticket)
		if !ok {
			continue
		}
		hs.waiting = slices.Delete(hs.waiting, i, i+1)
		if !reply.Welcome {
			h.hello.Cookie = reply.Cookie
			hs.sayHello(h)
			return
		}
		hs.welcomes++
		if h.ticket = reply.Renewed; h.first.kind != 0 {
			hs.sendToServer(h.first)
		}
		return
	}
}

// keepAlive has the players say hello in turn, evenly spread. It doesn't make up for a pause.
func (hs *holders) keepAlive(now time.Duration) {
	if len(hs.playing) == 0 || now < hs.keepaliveDue {
		return
	}
	gap := Keepalive / time.Duration(len(hs.playing))
	hs.keepaliveDue = max(hs.keepaliveDue, now-gap) + gap
	hs.sayHello(hs.playing[hs.keepalives%len(hs.playing)])
	hs.keepalives++
}
