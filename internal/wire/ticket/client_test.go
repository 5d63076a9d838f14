package ticket_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/wire/ticket"
)

const ms = time.Millisecond

// network runs a client against a model of an edge, a millisecond at a time.
type network struct {
	*ticket.Client
	t        require.TestingT
	now      time.Duration
	inFlight []arrival

	// A test sets these.
	roundTrip      time.Duration
	lose           func() bool
	address        byte          // the client's, as the edge sees it
	gameEvery      time.Duration // 0 for a game that doesn't send
	serverEvery    time.Duration
	ignoresCookies bool // the edge takes every cookie for a stale one

	session byte // the address that the edge sends to
	hellos  [][]byte
	times   []time.Duration // of the hellos
}

type arrival struct {
	at      time.Duration
	payload []byte
}

func at(d time.Duration) time.Time { return time.Unix(1000, 0).Add(d) }

func newNetwork(t require.TestingT) *network {
	return &network{Client: ticket.NewClient(alice(t), 0, 0, at(0)), t: t, roundTrip: 20 * ms, address: 1, lose: func() bool { return false }}
}

func (n *network) run(d time.Duration) {
	for end := n.now + d; n.now < end; n.now += ms {
		for len(n.inFlight) > 0 && n.inFlight[0].at <= n.now {
			n.Receive(n.inFlight[0].payload, at(n.now))
			n.inFlight = n.inFlight[1:]
		}
		if n.serverEvery > 0 && n.now%n.serverEvery == 0 && n.session == n.address {
			n.Receive([]byte("a snapshot"), at(n.now))
		}
		if n.gameEvery > 0 && n.now%n.gameEvery == 0 && n.Joined() {
			n.Sent(at(n.now))
		}
		if hello := n.Poll(at(n.now)); hello != nil {
			n.hellos, n.times = append(n.hellos, hello), append(n.times, n.now)
			if !n.lose() {
				n.answer(hello)
			}
		}
	}
}

func (n *network) answer(hello []byte) {
	h, e := accept(hello)
	require.NotNil(n.t, e)
	reply := e.AppendChallenge(nil, [ticket.CookieSize]byte{n.address})
	if h.Cookie[0] == n.address {
		if n.ignoresCookies {
			return
		}
		n.session, reply = n.address, e.AppendWelcome(nil, renew(h.Body))
	}
	if !n.lose() {
		n.inFlight = append(n.inFlight, arrival{n.now + n.roundTrip, reply})
	}
}

func millis(all ...int) (times []time.Duration) {
	for _, n := range all {
		times = append(times, time.Duration(n)*ms)
	}
	return times
}

func TestClientRepeatsAnUnansweredHello(t *testing.T) {
	n := newNetwork(t)
	n.lose = func() bool { return true }
	n.run(4 * time.Second)
	assert.Equal(t, millis(0, 250, 500, 750, 1000, 1500, 2500, 3500), n.times)
	assert.Len(t, slices.CompactFunc(n.hellos, bytes.Equal), 1)
	assert.False(t, n.Joined())
}

func TestClientJoinsInTwoRoundTripsAndRenews(t *testing.T) {
	n := newNetwork(t)
	n.gameEvery, n.serverEvery = 16*ms, 50*ms
	n.run(11 * time.Second)
	assert.Equal(t, millis(0, 20, 5040, 10060), n.times)
	assert.Equal(t, renew(renew(renew(alice(t).Body).Body).Body), n.Ticket())
}

func TestClientNoticesARebinding(t *testing.T) {
	n := newNetwork(t)
	n.gameEvery, n.serverEvery = 16*ms, 50*ms
	for range 5 {
		n.run(time.Second)
		n.address++
		n.run(300*ms + n.gameEvery + n.roundTrip)
		require.Equal(t, n.address, n.session)
	}

	n.run(time.Second)
	n.address++
	n.NetworkChanged(at(n.now))
	n.run(n.roundTrip + ms)
	require.Equal(t, n.address, n.session)

	n.gameEvery = 0 // a game that only listens is left to the keepalive
	n.run(time.Second)
	n.address++
	n.run(ticket.Keepalive)
	require.Equal(t, n.address, n.session)
}

func TestClientSparesAQuietServer(t *testing.T) {
	for serverEvery, most := range map[time.Duration]int{0: 18, 400 * ms: 36, time.Second: 24, 3 * time.Second: 20} {
		n := newNetwork(t)
		n.gameEvery, n.serverEvery = 16*ms, serverEvery
		n.run(time.Minute)
		assert.LessOrEqual(t, len(n.hellos), most, "a server that sends every %s", serverEvery)
	}
}

func TestClientDropsACookieThatGetsNoAnswer(t *testing.T) {
	n := newNetwork(t)
	n.ignoresCookies = true
	n.run(530 * ms)
	require.Equal(t, millis(0, 20, 270, 520), n.times)
	first, _ := accept(n.hellos[0])
	last, _ := accept(n.hellos[3])
	assert.Zero(t, last.Cookie)
	assert.NotEqual(t, first.Nonce, last.Nonce)

	n.ignoresCookies = false
	n.run(2 * n.roundTrip)
	assert.True(t, n.Joined(), "the fresh challenge is answered at once")
}

func TestClientWaitsAfterASecondChallenge(t *testing.T) {
	n := newNetwork(t)
	for range 200 { // each hello comes from another address
		n.run(5 * ms)
		n.address++
	}
	assert.Equal(t, millis(0, 20, 290, 560, 830), n.times)
}

// nextHello runs until the client has said one.
func (n *network) nextHello() ticket.Hello {
	for before := len(n.hellos); len(n.hellos) == before; {
		n.run(ms)
	}
	h, _ := accept(n.hellos[len(n.hellos)-1])
	return h
}

// relayChallenge gives the client the challenge that a copy of its last hello gets at another address.
func (n *network) relayChallenge() {
	_, e := accept(n.hellos[len(n.hellos)-1])
	require.Equal(n.t, ticket.Challenged, n.Receive(e.AppendChallenge(nil, ticket.Cookie{99}), at(n.now)))
}

func TestWelcomeBeatsARelayedChallenge(t *testing.T) {
	// At 300 and 600 ms, a try falls due between the challenge and the welcome.
	for _, roundTrip := range millis(20, 200, 300, 600) {
		n := newNetwork(t)
		n.roundTrip, n.gameEvery, n.serverEvery = roundTrip, 16*ms, 50*ms
		n.run(3 * time.Second)
		for range 3 {
			before := n.Ticket()
			require.Equal(t, ticket.Cookie{n.address}, n.nextHello().Cookie, roundTrip)
			n.run(roundTrip * 3 / 4)
			n.relayChallenge()
			n.run(time.Second)
			require.NotEqual(t, before, n.Ticket())
		}
		for _, hello := range n.hellos {
			h, _ := accept(hello)
			require.NotEqual(t, ticket.Cookie{99}, h.Cookie, roundTrip)
		}
	}
}

func TestWhenAChallengeIsAnswered(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*network)
		want    time.Duration
	}{
		"the server is heard":         {func(*network) {}, 250 * ms},
		"the game goes unanswered":    {func(n *network) { n.serverEvery, n.gameEvery = 0, 16*ms }, 0},
		"a listener's server stops":   {func(n *network) { n.serverEvery = 0 }, 0},
		"the old network still works": {func(n *network) { n.NetworkChanged(at(n.now)) }, 0},
	} {
		n := newNetwork(t)
		n.serverEvery = 10 * ms
		n.run(time.Second)
		n.lose = func() bool { return true }
		c.prepare(n)
		n.nextHello()
		n.run(100 * ms)
		challengedAt := n.now
		n.relayChallenge()
		if c.want > 0 {
			n.run(100 * ms)
			n.relayChallenge() // which doesn't put the answer off
		}
		assert.Equal(t, ticket.Cookie{99}, n.nextHello().Cookie, name)
		assert.Equal(t, c.want, n.times[len(n.times)-1]-challengedAt, name)
	}
}

func TestClientJoinsAndMovesOnAnyPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNetwork(t)
		n.roundTrip, n.gameEvery = time.Duration(rapid.IntRange(1, 3000).Draw(t, "round trip"))*ms, 16*ms
		for range 2 {
			losses := rapid.SliceOfN(rapid.Bool(), 0, 8).Draw(t, "losses")
			n.lose = func() (lost bool) {
				if len(losses) > 0 {
					lost, losses = losses[0], losses[1:]
				}
				return lost
			}
			before := n.Ticket()
			n.run(15*time.Second + 6*n.roundTrip)
			require.Equal(t, n.address, n.session)
			require.NotEqual(t, before, n.Ticket())
			n.address++
		}
	})
}

// Each byte is a step. Whatever the order of replies, copies and forgeries, the client's ticket
// stays authentic, a nonce names one hello, a welcome is never undone, and a hello is due within a keepalive.
func FuzzClient(f *testing.F) {
	f.Add([]byte{0, 1, 0, 2, 3, 0xf8, 2, 2, 4, 5, 0, 6, 7})
	f.Add([]byte{0, 1, 0, 0, 0, 10, 2, 1, 1, 0})
	f.Fuzz(func(t *testing.T, steps []byte) { playSteps(t, steps) })
}

func TestClientKeepsItsInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { playSteps(t, rapid.SliceOfN(rapid.Byte(), 20, 200).Draw(t, "steps")) })
}

func playSteps(t require.TestingT, steps []byte) {
	now := at(0)
	c := ticket.NewClient(alice(t), 0, 0, now)
	hellos, byNonce := [][]byte{c.Poll(now)}, map[uint64][]byte{}
	for _, step := range steps {
		joined, arg := c.Joined(), int(step>>3)
		h, e := accept(hellos[max(0, len(hellos)-1-arg%4)])
		switch welcome := e.AppendWelcome(nil, renew(h.Body)); step & 7 {
		case 0:
			if due := c.Due(); due.After(now) {
				require.Nil(t, c.Poll(due.Add(-1)))
				now = due
			}
			hello := c.Poll(now)
			said, authentic := accept(hello)
			require.NotNil(t, authentic)
			if earlier := byNonce[said.Nonce]; earlier != nil {
				require.Equal(t, earlier, hello)
			}
			hellos, byNonce[said.Nonce] = append(hellos, hello), hello
			require.Nil(t, c.Poll(now))
		case 1:
			require.NotEqual(t, ticket.ForGame, c.Receive(e.AppendChallenge(nil, [ticket.CookieSize]byte{step}), now))
		case 2:
			c.Receive(welcome, now)
			require.Equal(t, ticket.Ignored, c.Receive(welcome, now))
		case 3:
			c.Sent(now)
		case 4:
			c.NetworkChanged(now)
		case 5:
			require.Equal(t, ticket.ForGame, c.Receive(welcome[:arg%len(ticket.Magic)], now))
		case 6:
			welcome[len(ticket.Magic)+arg] ^= 1
			require.Equal(t, ticket.Ignored, c.Receive(welcome, now))
		case 7:
			now = now.Add(time.Duration(arg*arg) * 10 * ms)
		}
		require.Equal(t, ticket.NewSigner(key).Sign(c.Ticket().Body), c.Ticket())
		require.True(t, c.Joined() || !joined)
		require.LessOrEqual(t, c.Due().Sub(now), ticket.Keepalive)
	}
}
