package query

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/route"
)

const (
	infoRequest = "ffffffff54536f7572636520456e67696e6520517565727900"
	magic       = "00ffff00fefefefefdfdfdfd12345678"
	pong        = "1c" + "0000000000000001" + "0102030405060708" + magic
)

func TestRequests(t *testing.T) {
	assert.Equal(t, infoRequest, hex.EncodeToString(For(route.HealthCheck{Kind: route.CheckA2S}).Request()))
	assert.Regexp(t, "^01.{16}"+magic+".{16}$", hex.EncodeToString(For(route.HealthCheck{Kind: route.CheckRakNet}).Request()))
	assert.Nil(t, For(route.HealthCheck{Kind: route.CheckTCP}))
}

func TestReplies(t *testing.T) {
	for _, c := range []struct {
		kind     route.CheckKind
		reply    string
		answered bool
		next     string
	}{
		{route.CheckA2S, "ffffffff4911", true, ""},
		{route.CheckA2S, "ffffffff6d31", true, ""},
		{route.CheckA2S, "feffffff01000000", true, ""},
		{route.CheckA2S, "ffffffff410a085eea", false, infoRequest + "0a085eea"},
		{route.CheckA2S, "ffffffff410a08", false, ""},
		{route.CheckA2S, infoRequest, false, ""},
		{route.CheckRakNet, pong + "00044d435045", true, ""},
		{route.CheckRakNet, pong, true, ""},
		{route.CheckRakNet, pong[:len(pong)-2], false, ""},
		{route.CheckRakNet, "01" + pong[2:], false, ""},
		{route.CheckUDP, "004f4b00", true, ""},
		{route.CheckUDP, "6f6b", false, ""},
	} {
		reply, _ := hex.DecodeString(c.reply)
		answered, next := For(route.HealthCheck{Kind: c.kind, Expect: "OK"}).Read(reply)
		assert.Equal(t, []any{c.answered, c.next}, []any{answered, hex.EncodeToString(next)}, c.reply)
	}
}

// FuzzRead requires that no reply makes the edge send more than a request and a challenge.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{pong, "ffffffff410a085eea00", "ffffffff49"} {
		reply, _ := hex.DecodeString(seed)
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		for _, kind := range []route.CheckKind{route.CheckUDP, route.CheckA2S, route.CheckRakNet} {
			answered, next := For(route.HealthCheck{Kind: kind, Expect: "OK"}).Read(reply)
			if next != nil && (answered || len(next) != len(a2sInfoRequest)+a2sChallengeLen) {
				t.Fatalf("%x leads to %x", reply, next)
			}
		}
	})
}
