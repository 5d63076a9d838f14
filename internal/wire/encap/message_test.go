package encap

import (
	"encoding/binary"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/route"
)

func anyMessage(t *rapid.T) Message {
	address := rapid.Map(rapid.SampledFrom([]string{"", "192.0.2.1:0", "192.0.2.1:5", "[2001:db8::1]:65535"}), func(s string) netip.AddrPort {
		a, _ := netip.ParseAddrPort(s)
		return a
	})
	return Message{
		Type: MessageType(rapid.Uint8Range(uint8(Hello), uint8(Outbound)).Draw(t, "type")), ID: rapid.Uint32().Draw(t, "ID"),
		Result: rapid.SampledFrom([]Result{Done, Refused, Unsupported}).Draw(t, "result"), Protocol: rapid.SampledFrom([]route.Protocol{route.UDP, route.TCP}).Draw(t, "protocol"),
		Edge: address.Draw(t, "edge"), Player: address.Draw(t, "player"), GamePort: rapid.Uint16().Draw(t, "port"), Resumable: rapid.Bool().Draw(t, "resumable"),
		Lifetime: time.Duration(rapid.Uint32().Draw(t, "lifetime")) * time.Second, Rate: rapid.Uint32().Draw(t, "rate"), LastTag: rapid.Uint64().Draw(t, "tag"),
		Seq: rapid.Uint32().Draw(t, "seq"), Ack: rapid.Uint32().Draw(t, "ack"),
		Body: append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "body")...),
	}
}

func TestOnlyAnUnchangedMessageIsDecodedAndOnlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := anyMessage(t)
		b := NewMessageCodec([]Key{key}, time.Time{}).Encode(&sent, game.Addr(), now)
		refusal := func(k Key, pod netip.Addr, notBefore, at time.Time) error {
			_, err := NewMessageCodec([]Key{k}, notBefore).Decode(b, pod, at)
			return err
		}

		receiver := NewMessageCodec([]Key{"an older key", key}, time.Time{})
		received, err := receiver.Decode(b, game.Addr(), now)
		require.NoError(t, err)
		sent.Key = 1
		require.Equal(t, sent, received)
		_, err = receiver.Decode(b, game.Addr(), now)
		require.ErrorIs(t, err, ErrStale)

		require.ErrorIs(t, refusal(key, game.Addr(), time.Time{}, now.Add(MaxClockSkew+time.Second)), ErrStale)
		require.ErrorIs(t, refusal(key, game.Addr(), now.Add(time.Second), now.Add(2*time.Second)), ErrStale)
		require.ErrorIs(t, refusal(key.For("tenant"), game.Addr(), time.Time{}, now), ErrForged)
		require.ErrorIs(t, refusal(key, game.Addr().Next(), time.Time{}, now), ErrForged)
		b[rapid.IntRange(0, len(b)-1).Draw(t, "byte")] ^= rapid.ByteMin(1).Draw(t, "bits")
		require.ErrorIs(t, refusal(key, game.Addr(), time.Time{}, now), ErrForged)
	})
}

func TestEqualMessagesAreNoReplays(t *testing.T) {
	sender, receiver := NewMessageCodec([]Key{key}, time.Time{}), NewMessageCodec([]Key{key}, time.Time{})
	for range 3 {
		_, err := receiver.Decode(sender.Encode(&Message{Type: Hello}, game.Addr(), now), game.Addr(), now)
		require.NoError(t, err)
	}
}

// The program in a Pod knows both by their first byte and their time.
func TestMessagesAndHeadersHaveTheirTimeInOnePlace(t *testing.T) {
	at := time.UnixMilli(0x01020304)
	message := NewMessageCodec([]Key{key}, time.Time{}).Encode(&Message{Type: Hello}, game.Addr(), at)
	header := NewEncoder(key, route.UDP).Encode(game, game, nil, at)
	for _, b := range [][]byte{message, header} {
		assert.Equal(t, uint32(0x01020304), binary.BigEndian.Uint32(b[9:]))
	}
	assert.Equal(t, []bool{true, false}, []bool{IsMessage(message), IsMessage(header)})
}

// FuzzDecodeMessage gives each input a valid tag, so that the parser behind the tag's check gets it.
func FuzzDecodeMessage(f *testing.F) {
	seed := NewMessageCodec([]Key{key}, time.Time{}).Encode(&Message{Type: Map, Edge: game, Body: []byte("body")}, game.Addr(), now)
	f.Add(seed[:len(seed)-tagSize])
	f.Fuzz(func(t *testing.T, b []byte) {
		c := NewMessageCodec([]Key{key}, time.Time{})
		m, err := c.Decode(append(b[:len(b):len(b)], c.keys[0].tag(game.Addr(), b, nil)...), game.Addr(), now)
		if err != nil {
			return
		}
		again, err := NewMessageCodec([]Key{key}, time.Time{}).Decode(c.Encode(&m, game.Addr(), now), game.Addr(), now)
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}
