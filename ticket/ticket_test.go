package ticket_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"gameserver.relay/relay/internal/wire/encap"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

const key = "a key that is only for the tests"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func sign(t *testing.T, ttl time.Duration) ticket.Ticket {
	return rig.Must(ticket.Sign(key, ticket.Claims{Server: "arena", Player: "alice", Expires: time.Now().Add(ttl)}))(t)
}

func TestSignRefusesWhatNoEdgeWouldTake(t *testing.T) {
	good := ticket.Claims{Server: "arena", Player: "alice", Expires: time.Now()}
	for want, err := range map[string]error{
		"32 characters": second(ticket.Sign("short", good)),
		"one line":      second(ticket.Sign(key+"\n", good)),
		"expires":       second(ticket.Sign(key, ticket.Claims{Server: "arena", Player: "alice"})),
		"player's name": second(ticket.Sign(key, ticket.Claims{Server: "arena", Expires: time.Now()})),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func second[T any](_ T, err error) error { return err }

func TestSignedByCoversTheSecret(t *testing.T) {
	signed := sign(t, time.Minute)
	assert.True(t, signed.SignedBy(key))
	assert.False(t, signed.SignedBy(ticket.Key(key).For("games")))
	text := signed.Text()
	assert.False(t, rig.Must(ticket.Parse(text[:len(text)-12]+strings.Repeat("A", 12)))(t).SignedBy(key))
}

func TestTicketPrintsWithoutItsSecret(t *testing.T) {
	assert.Regexp(t, `^ticket of "alice" for "arena" until \S+$`, fmt.Sprintf("%+v", sign(t, time.Minute)))
	assert.Regexp(t, `^ticket of "alice" for "arena" until \S+$`, fmt.Sprintf("%#v", sign(t, time.Minute)))
	var none ticket.Ticket
	assert.Equal(t, []any{"", ticket.Claims{}, false}, []any{none.Text(), none.Claims(), none.SignedBy(key)})
	assert.ErrorContains(t, none.Usable(), "empty")
}

func TestKeyFileFromWindows(t *testing.T) {
	wide := strings.Join(strings.Split(key+"\r\n", ""), "\x00")
	for _, content := range []string{"\ufeff" + key + "\r\n", "\xff\xfe" + wide + "\x00", "\xfe\xff\x00" + wide} {
		path := filepath.Join(t.TempDir(), "keys")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		assert.Equal(t, []ticket.Key{key}, rig.Must(ticket.ReadKeys(path))(t))
		assert.Equal(t, []encap.Key{key}, rig.Must(encap.ReadKeys(path))(t))
	}
}
