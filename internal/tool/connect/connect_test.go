package connect

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gameserver.relay/relay/ticket"
)

func TestBestTicket(t *testing.T) {
	now := time.Now()
	lasting := func(d time.Duration) ticket.Ticket {
		signed, err := ticket.Sign(ticket.Key(strings.Repeat("k", 32)), ticket.Claims{Server: "arena", Player: "alice", Expires: now.Add(d)})
		require.NoError(t, err)
		return signed
	}
	short, renewed, long := lasting(time.Minute), lasting(5*time.Minute), lasting(time.Hour)

	rotated := tickets{given: long}
	assert.Equal(t, long, rotated.best(now))
	rotated.renew(renewed, now)
	assert.Equal(t, renewed, rotated.best(now.Add(time.Minute)), "the given ticket's key may have gone")
	assert.Equal(t, long, rotated.best(now.Add(6*time.Minute)), "the renewal has expired")

	outlived := tickets{given: short}
	outlived.renew(renewed, now)
	assert.Equal(t, renewed, outlived.best(now.Add(freshFor)))
}

func TestForwarderKnowsItsOwnAddress(t *testing.T) {
	for relay, want := range map[string]bool{"127.0.0.1:8303": true, "localhost:8303": true, "localhost:8304": false, "127.0.0.2:8303": false} {
		assert.Equal(t, want, isOwn(t.Context(), relay, netip.MustParseAddrPort("127.0.0.1:8303")), relay)
	}
}
