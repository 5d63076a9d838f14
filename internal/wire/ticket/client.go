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

// Client decides when to say hello on UDP, and what. It does no I/O, reads no clock, and is not safe for concurrent use.
type Client struct {
	ticket Ticket
	next   Hello
	joined bool

	// These are about the hello that awaits its reply. exchange is nil if none does.
	message   []byte
	exchange  *Exchange
	tries     int       // of this hello
	answering bool      // it answers a challenge
	abandoned *Exchange // of the hello whose cookie was dropped; on a slow path its welcome is still to come

	unwelcomed int       // hellos that have been sent since the last welcome
	due        time.Time // of the next try, or else of the keepalive

	waitingSince time.Time // when the game sent its first datagram since anything was heard, or zero
	patience     time.Duration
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

// HasCookie reports whether the latest hello has one.
func (c *Client) HasCookie() bool { return c.next.Cookie != [CookieSize]byte{} }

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
	case c.tries >= cookieTries && c.HasCookie():
		c.abandoned, c.next.Cookie = c.exchange, [CookieSize]byte{}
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
	c.tries, c.answering = 0, false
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
	c.abandoned, c.unwelcomed, c.due = nil, 0, now
}

// Receive takes a datagram that has come from the edge's address.
func (c *Client) Receive(b []byte, now time.Time) Outcome {
	if !IsMessage(b) {
		c.waitingSince = time.Time{}
		c.patience = max(c.patience-(c.patience/8).Truncate(time.Millisecond), minPatience)
		return ForGame
	}
	switch r, ok := c.parseReply(b); {
	case !ok:
		return Ignored
	case r.Welcome:
		c.ticket, c.joined, c.exchange, c.abandoned = r.Renewed, true, nil, nil
		c.unwelcomed, c.due, c.waitingSince = 0, now.Add(Keepalive), time.Time{}
		return Welcomed
	default:
		if !c.answering { // or else two edges that each refuse the other's cookie would be asked without pause
			c.due = now
		}
		c.next.Cookie = r.Cookie
		c.newHello()
		c.answering = true
		return Challenged
	}
}

func (c *Client) parseReply(b []byte) (Reply, bool) {
	if !c.Pending() {
		return Reply{}, false
	}
	r, ok := c.exchange.ParseReply(b, c.ticket)
	if ok || c.abandoned == nil {
		return r, ok
	}
	r, ok = c.abandoned.ParseReply(b, c.ticket)
	return r, ok && r.Welcome
}
