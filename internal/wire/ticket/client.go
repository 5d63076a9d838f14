package ticket

import "time"

// A client's timing. docs/ticket-format.md gives the rules, and sdk/c/relay_ticket.h follows them step for step.
const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = time.Second
	quickTries = 4 // before the retries slow down

	// An edge ignores a hello whose cookie is older than the session's, so a cookie is given up after cookieTries.
	cookieTries = 2

	// Keepalive is far below the 30 seconds after which some NATs forget a flow.
	Keepalive = 5 * time.Second
	// minPatience is how long a game may go unanswered before a hello asks whether its address has changed.
	// A server counts as being heard for as long after each of its datagrams.
	minPatience = 300 * time.Millisecond
)

// Outcome is what a datagram from the edge has turned out to be.
type Outcome uint8

// Only a datagram that is ForGame may be passed on.
const (
	ForGame Outcome = iota
	Ignored
	Challenged
	Welcomed
)

// Cookie is an edge's proof that a client has its address. The zero value stands for none.
type Cookie = [CookieSize]byte

// Client decides when to say hello on UDP, and what. It does no I/O, reads no clock, and is not safe for concurrent use.
type Client struct {
	ticket Ticket
	next   Hello
	joined bool
	placed bool // it has been welcomed since it was last told of another network

	// These are about the hello that awaits its reply. exchange is nil if none does.
	message   []byte
	exchange  *Exchange
	tries     int     // of this hello
	answering bool    // it answers a challenge
	held      *Cookie // of a challenge to it, which the next try answers unless a welcome comes first

	// These are about the hello whose cookie was dropped. On a slow path its welcome is still to come.
	abandoned       *Exchange
	abandonedCookie Cookie

	unwelcomed int       // hellos that have been sent since the last welcome
	due        time.Time // of the next try, or else of the keepalive

	waitingSince time.Time // when the game sent its first datagram since anything was heard, or zero
	patience     time.Duration
	heardUntil   time.Time // from when the server counts as silent
}

// NewClient returns a client whose first hello is due. Its nonces count up from the given one, which must be far from any earlier run's.
func NewClient(t Ticket, channel uint8, nonce uint64, now time.Time) *Client {
	c := &Client{ticket: t, next: Hello{Channel: channel, Nonce: nonce}, due: now, patience: minPatience}
	c.newHello()
	return c
}

// Ticket returns the newest ticket.
func (c *Client) Ticket() Ticket { return c.ticket }

// Joined reports whether there has been a welcome. From then on the game may send, whatever becomes of later hellos.
func (c *Client) Joined() bool { return c.joined }

// Pending reports whether a hello awaits its reply.
func (c *Client) Pending() bool { return c.exchange != nil }

// Cookie returns the latest hello's.
func (c *Client) Cookie() Cookie { return c.next.Cookie }

// Due returns when Poll next has a hello. Any other call may change that.
func (c *Client) Due() time.Time {
	if probe := c.waitingSince.Add(c.patience); !c.Pending() && !c.waitingSince.IsZero() && probe.Before(c.due) {
		return probe
	}
	return c.due
}

// Poll returns the hello that is to be sent now, or nil. The caller must not change it.
func (c *Client) Poll(now time.Time) []byte {
	switch {
	case now.Before(c.Due()):
		return nil
	case !c.Pending():
		if now.Before(c.due) { // the game has gone unanswered, perhaps only because its server has little to say
			c.patience = min(2*c.patience, Keepalive)
		}
		c.newHello()
	case c.held != nil:
		c.answer(*c.held)
	case c.tries >= cookieTries && c.next.Cookie != Cookie{}:
		c.abandoned, c.abandonedCookie, c.next.Cookie = c.exchange, c.next.Cookie, Cookie{}
		c.newHello()
	}
	c.tries++
	c.unwelcomed++
	c.due = now.Add(retryAfter(c.unwelcomed))
	return c.message
}

func retryAfter(tries int) time.Duration {
	switch {
	case tries <= quickTries:
		return firstRetry
	case tries == quickTries+1:
		return 2 * firstRetry
	}
	return lastRetry
}

func (c *Client) newHello() {
	c.message, c.exchange = c.next.Append(nil, c.ticket)
	c.next.Nonce++
	c.tries, c.answering, c.held = 0, false, nil
}

func (c *Client) answer(cookie Cookie) {
	c.next.Cookie = cookie
	c.newHello()
	c.answering = true
}

// Sent notes that the game has sent a datagram.
func (c *Client) Sent(now time.Time) {
	if c.waitingSince.IsZero() {
		c.waitingSince = now
	}
}

// NetworkChanged makes a new hello due at once.
func (c *Client) NetworkChanged(now time.Time) {
	c.newHello()
	c.placed, c.abandoned, c.unwelcomed, c.due = false, nil, 0, now
}

// Receive takes a datagram that has come from the edge's address.
func (c *Client) Receive(b []byte, now time.Time) Outcome {
	if !IsMessage(b) {
		c.waitingSince, c.heardUntil = time.Time{}, now.Add(minPatience)
		c.patience = max(c.patience-(c.patience/8).Truncate(time.Millisecond), minPatience)
		return ForGame
	}
	if !c.Pending() {
		return Ignored
	}
	r, ok := c.exchange.ParseReply(b, c.ticket)
	switch {
	case ok && r.Welcome:
		return c.welcomed(r.Renewed, now)
	case ok:
		return c.challenged(r.Cookie, now)
	case c.abandoned != nil:
		if r, ok = c.abandoned.ParseReply(b, c.ticket); ok && r.Welcome {
			c.next.Cookie = c.abandonedCookie // which has proved good
			return c.welcomed(r.Renewed, now)
		}
	}
	return Ignored
}

func (c *Client) welcomed(renewed Ticket, now time.Time) Outcome {
	c.ticket, c.joined, c.placed, c.exchange, c.abandoned = renewed, true, true, nil, nil
	c.unwelcomed, c.due, c.waitingSince = 0, now.Add(Keepalive), time.Time{}
	return Welcomed
}

// challenged answers at once only if the client has a reason to expect a challenge. Otherwise the cookie may be for the address
// of someone who has copied the hello, and an answer would let them move the session, so the real welcome gets time to arrive.
// The wait also keeps two edges that each refuse the other's cookie from being asked without pause.
func (c *Client) challenged(cookie Cookie, now time.Time) Outcome {
	unexpected := c.answering || c.placed && now.Before(c.heardUntil)
	if !unexpected && c.held == nil {
		c.answer(cookie)
		c.due = now
		return Challenged
	}
	if wait := now.Add(firstRetry); c.held == nil && wait.After(c.due) {
		c.due = wait
	}
	c.held = &cookie
	return Challenged
}
