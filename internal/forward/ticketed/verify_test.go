package ticketed

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/ticket"
)

var issued = time.Unix(1_800_000_000, 0)

func sign(t *testing.T, key, player string) ticket.Ticket {
	body, err := ticket.NewBody("arena", player, issued, issued.Add(time.Minute))
	require.NoError(t, err)
	return ticket.NewSigner(key).Sign(body)
}

func TestVerify(t *testing.T) {
	alice, since := sign(t, "second", "alice"), uint32(issued.Unix())
	for name, c := range map[string]struct {
		lock  route.Tickets
		after time.Duration
		want  meter.Reason
	}{
		"by any key":            {lock: route.Tickets{Keys: "first\nsecond", Since: since, Withdrawn: "alic\nalice2"}, after: time.Minute - 1},
		"by another key":        {lock: route.Tickets{Keys: "first"}, want: meter.BadTicket},
		"at its expiry":         {lock: route.Tickets{Keys: "second"}, after: time.Minute, want: meter.ExpiredTicket},
		"for an earlier server": {lock: route.Tickets{Keys: "second", Since: since + 1}, want: meter.ExpiredTicket},
		"withdrawn":             {lock: route.Tickets{Keys: "second", Withdrawn: "bob\nalice"}, want: meter.WithdrawnTicket},
	} {
		got, reason := new(Verifier).Verify(alice.Body, alice.Tag, &c.lock, issued.Add(c.after))
		assert.Equal(t, c.want, reason, name)
		assert.Equal(t, c.want == meter.None, got.Secret == alice.Secret, name)
	}
	unkeyed := sign(t, "", "alice")
	_, reason := new(Verifier).Verify(unkeyed.Body, unkeyed.Tag, &route.Tickets{}, issued)
	assert.Equal(t, meter.BadTicket, reason, "no keys are not one empty key")
}

func TestRenewalSignsOnlyAShortLifeAnew(t *testing.T) {
	lasting := func(key string) ticket.Ticket {
		return ticket.NewSigner(key).Sign(sign(t, key, "alice").Body.AppendRenewed(nil, issued.Add(time.Hour)))
	}
	var v Verifier
	lock := route.Tickets{Keys: "new\nleaked"}
	assert.Equal(t, lasting("new"), v.renew(lasting("new"), &lock, issued))
	want := ticket.NewSigner("new").Sign(lasting("new").Body.AppendRenewed(nil, issued.Add(renewal)))
	assert.Equal(t, want, v.renew(lasting("leaked"), &lock, issued))
	assert.Equal(t, want, v.renew(sign(t, "new", "alice"), &lock, issued))
}

func TestForgedTicketAllocatesNothing(t *testing.T) {
	var v Verifier
	forged, lock := sign(t, "guessed", "mallory"), route.Tickets{Keys: "first\nsecond"}
	assert.Zero(t, testing.AllocsPerRun(100, func() { v.Verify(forged.Body, forged.Tag, &lock, issued) }))
}

func TestCookieHoldsOnlyForWhatItWasIssuedFor(t *testing.T) {
	type use struct {
		hello  ticket.Hello
		route  route.Route
		player netip.AddrPort
		now    time.Time
		key    string
	}
	first := use{ticket.Hello{Body: sign(t, "key", "alice").Body}, route.Route{Key: route.Key{Port: 7777}}, netip.MustParseAddrPort("192.0.2.1:5000"), issued, "key"}
	issuer := newCookies([]byte(first.key))
	first.hello.Cookie = issuer.issue(&first.hello, &first.route, first.player, issued.UnixMicro())
	holds := func(change func(*use)) bool {
		u := first
		change(&u)
		c := newCookies([]byte(u.key))
		return c.valid(&u.hello, &u.route, u.player, u.now)
	}
	assert.True(t, holds(func(u *use) { u.now = issued.Add(udpCookieLifetime) }))
	assert.True(t, holds(func(u *use) { u.hello.Body = u.hello.Body.AppendRenewed(nil, issued.Add(time.Hour)) }))
	for name, change := range map[string]func(*use){
		"later":       func(u *use) { u.now = issued.Add(udpCookieLifetime + time.Millisecond) },
		"dated anew":  func(u *use) { u.hello.Cookie[7]++; u.now = issued.Add(time.Second) },
		"address":     func(u *use) { u.player = netip.MustParseAddrPort("192.0.2.2:5000") },
		"source port": func(u *use) { u.player = netip.MustParseAddrPort("192.0.2.1:5001") },
		"public port": func(u *use) { u.route.Port++ },
		"protocol":    func(u *use) { u.route.Protocol = route.TCP },
		"channel":     func(u *use) { u.hello.Channel++ },
		"player":      func(u *use) { u.hello.Body = sign(t, "key", "bob").Body },
		"process":     func(u *use) { u.key = "another" },
	} {
		assert.False(t, holds(change), name)
	}
}
