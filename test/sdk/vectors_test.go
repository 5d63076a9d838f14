// Package sdk checks the published test vectors, and the C header against them and against the Go client.
package sdk

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	wire "gameserver.relay/relay/internal/wire/ticket"
	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/ticket"
)

var (
	update      = flag.Bool("update", false, "write the vectors' file")
	vectorsFile = rig.Path("sdk/ticket-vectors.json")
)

type vectors struct {
	About          string          `json:"about"`
	Exchanges      []exchange      `json:"exchanges"`
	NamespaceKeys  []namespaceKey  `json:"namespace_keys"`
	InvalidTickets []invalidTicket `json:"invalid_tickets"`
}

type exchange struct {
	Name           string `json:"name"`
	Key            string `json:"key"`
	Server         string `json:"server"`
	Player         string `json:"player"`
	Issued         int64  `json:"issued"`
	Expires        int64  `json:"expires"`
	Body           string `json:"body"`
	Tag            string `json:"tag"`
	Secret         string `json:"secret"`
	Ticket         string `json:"ticket"`
	Channel        uint8  `json:"channel"`
	Nonce          string `json:"nonce"`
	FirstHello     string `json:"first_hello"`
	Cookie         string `json:"cookie"`
	Challenge      string `json:"challenge"`
	SecondHello    string `json:"second_hello"`
	RenewalKey     string `json:"renewal_key"`
	RenewedExpires int64  `json:"renewed_expires"`
	Welcome        string `json:"welcome"`
	RenewedTicket  string `json:"renewed_ticket"`
}

type namespaceKey struct {
	Key       ticket.Key `json:"key"`
	Namespace string     `json:"namespace"`
	Derived   ticket.Key `json:"namespace_key"`
}

type invalidTicket struct {
	Fault  string `json:"fault"`
	Ticket string `json:"ticket"`
}

const (
	textKey = "an example key, which is no secret"
	hexKey  = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
	issued  = 1_800_000_000
)

// complete computes an exchange from its inputs.
func (v exchange) complete(t *testing.T, nonce uint64) exchange {
	sign := func(key string, expires int64) wire.Ticket {
		claims := ticket.Claims{Server: v.Server, Player: v.Player, Issued: time.Unix(v.Issued, 0), Expires: time.Unix(expires, 0)}
		return rig.Must(wire.Parse(rig.Must(ticket.Sign(ticket.Key(key), claims))(t).Text()))(t)
	}
	signed, renewed := sign(v.Key, v.Expires), sign(v.RenewalKey, v.RenewedExpires)
	v.Body, v.Tag, v.Secret = hex.EncodeToString(signed.Body), hex.EncodeToString(signed.Tag[:]), hex.EncodeToString(signed.Secret[:])
	v.Ticket, v.RenewedTicket, v.Nonce = signed.Text(), renewed.Text(), fmt.Sprintf("%016x", nonce)

	cookie := [wire.CookieSize]byte([]byte("a cookie is opaque bytes"))
	first, e := (&wire.Hello{Channel: v.Channel, Nonce: nonce}).Append(nil, signed)
	v.FirstHello, v.Cookie, v.Challenge = hex.EncodeToString(first), hex.EncodeToString(cookie[:]), hex.EncodeToString(e.AppendChallenge(nil, cookie))
	second, e := (&wire.Hello{Channel: v.Channel, Nonce: nonce + 1, Cookie: cookie}).Append(nil, signed)
	v.SecondHello, v.Welcome = hex.EncodeToString(second), hex.EncodeToString(e.AppendWelcome(nil, renewed))
	return v
}

func makeVectors(t *testing.T) vectors {
	all := vectors{About: "Test vectors for docs/ticket-format.md. Keys and names are UTF-8 text, times are Unix seconds, and bytes are in hexadecimal. " +
		"The second hello's nonce is one more than the first's."}
	usual := exchange{Key: hexKey, RenewalKey: hexKey, Server: "games/arena-x7k2p", Player: "alice", Issued: issued, Expires: issued + 600, RenewedExpires: issued + 900}
	add := func(name string, nonce uint64, change func(*exchange)) {
		v := usual
		v.Name = name
		change(&v)
		all.Exchanges = append(all.Exchanges, v.complete(t, nonce))
	}
	add("usual", 0x0102030405060708, func(*exchange) {})
	add("renewed with another key", 1, func(v *exchange) { v.RenewalKey = textKey })
	add("names beyond ASCII", 2, func(v *exchange) { v.Server, v.Player, v.Channel = "アリーナ", "Zoë 🎮", 1 })
	add("a key that is longer than SHA-256's block", 3, func(v *exchange) { v.Key = hexKey + "ü" })
	add("smallest", 0, func(v *exchange) { v.Server, v.Player, v.Issued = "a", "b", 0 })
	add("largest", math.MaxUint64, func(v *exchange) {
		v.Server, v.Player, v.Channel = strings.Repeat("s", wire.MaxServer), strings.Repeat("p", wire.MaxPlayer), wire.Channels-1
		v.Expires, v.RenewedExpires = math.MaxUint32, math.MaxUint32
	})

	for _, namespace := range []string{"default", "games"} {
		all.NamespaceKeys = append(all.NamespaceKeys, namespaceKey{hexKey, namespace, ticket.Key(hexKey).For(namespace)})
	}

	withBody := func(version byte, server, player string) string {
		body := slices.Concat([]byte{version}, make([]byte, 8), []byte{byte(len(server))}, []byte(server), []byte{byte(len(player))}, []byte(player))
		return base64.RawURLEncoding.EncodeToString(append(body, make([]byte, 32)...))
	}
	good := all.Exchanges[0].Ticket
	all.InvalidTickets = []invalidTicket{
		{"empty", ""},
		{"cut short", good[:len(good)-4]},
		{"more after the secret", good + "AAAA"},
		{"a digit of the other base64", good[:len(good)-3] + "+AA"},
		{"another version", withBody(2, "a", "b")},
		{"no server", withBody(1, "", "b")},
		{"no player", withBody(1, "a", "")},
		{"a player of 129 bytes", withBody(1, "a", strings.Repeat("p", wire.MaxPlayer+1))},
	}
	return all
}

func publishedVectors(t *testing.T) (all vectors) {
	require.NoError(t, json.Unmarshal([]byte(rig.ReadFile(t, vectorsFile)), &all))
	require.NotEmpty(t, all.Exchanges)
	return all
}

// A failure means that the format has changed, which breaks the clients that games have shipped.
func TestVectorsAreWhatGoComputes(t *testing.T) {
	if *update {
		require.NoError(t, os.WriteFile(vectorsFile, append(rig.Must(json.MarshalIndent(makeVectors(t), "", "  "))(t), '\n'), 0o644))
	}
	published := publishedVectors(t)
	assert.Equal(t, makeVectors(t), published)
	for _, v := range published.InvalidTickets {
		_, err := ticket.Parse(v.Ticket)
		assert.Error(t, err, v.Fault)
	}
}

func TestVectorsAreWhatPythonComputes(t *testing.T) {
	out, err := exec.Command(rig.Need(t, "python3"), "testdata/vectors.py", vectorsFile).CombinedOutput()
	require.NoError(t, err, "%s", out)
	published := publishedVectors(t)
	assert.Equal(t, fmt.Sprintln(len(published.Exchanges)+len(published.NamespaceKeys)), string(out))
}
