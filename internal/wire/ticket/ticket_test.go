package ticket_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/wire/ticket"
)

const key = "a key that is only for the tests"

func signed(t require.TestingT, server, player string, issued, expires uint32) ticket.Ticket {
	body, err := ticket.NewBody(server, player, time.Unix(int64(issued), 0), time.Unix(int64(expires), 0))
	require.NoError(t, err)
	return ticket.NewSigner(key).Sign(body)
}

func alice(t require.TestingT) ticket.Ticket { return signed(t, "arena", "alice", 1000, 2000) }

func anyName(t *rapid.T, limit int) string {
	return string(rapid.SliceOfN(rapid.Byte(), 1, limit).Draw(t, "name"))
}

func anyTicket(t *rapid.T) ticket.Ticket {
	return signed(t, anyName(t, ticket.MaxServer), anyName(t, ticket.MaxPlayer), rapid.Uint32().Draw(t, "issued"), rapid.Uint32().Draw(t, "expires"))
}

func anyCookie(t *rapid.T) [ticket.CookieSize]byte {
	return [ticket.CookieSize]byte(rapid.SliceOfN(rapid.Byte(), ticket.CookieSize, ticket.CookieSize).Draw(t, "cookie"))
}

func anyHello(t *rapid.T) *ticket.Hello {
	return &ticket.Hello{Channel: rapid.Uint8Max(ticket.Channels-1).Draw(t, "channel"), Nonce: rapid.Uint64().Draw(t, "nonce"), Cookie: anyCookie(t)}
}

func withBitFlipped(t *rapid.T, b []byte) []byte {
	b = bytes.Clone(b)
	b[rapid.IntRange(0, len(b)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
	return b
}

// accept checks a hello as an edge does. The Exchange is nil unless it is authentic.
func accept(b []byte) (ticket.Hello, *ticket.Exchange) {
	h, err := ticket.ParseHello(b)
	if err != nil {
		return h, nil
	}
	recovered, ok := ticket.NewSigner(key).Recover(h.Body, h.Tag)
	if !ok {
		return h, nil
	}
	return h, h.Verify(recovered)
}

func renew(body ticket.Body) ticket.Ticket {
	return ticket.NewSigner(key).Sign(body.AppendRenewed(nil, body.Expires().Add(time.Minute)))
}

func TestTicketSaysWhatItWasGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		server, player := anyName(t, ticket.MaxServer), anyName(t, ticket.MaxPlayer)
		issued, expires := rapid.Uint32().Draw(t, "issued"), rapid.Uint32().Draw(t, "expires")
		want := signed(t, server, player, issued, expires)
		got, err := ticket.Parse(want.Text())
		require.NoError(t, err)
		require.Equal(t, want, got)
		b := got.Body
		require.Equal(t, []any{server, player, int64(issued), int64(expires)}, []any{string(b.Server()), string(b.Player()), b.Issued().Unix(), b.Expires().Unix()})
	})
}

func TestBodyRefusesWhatItCannotHold(t *testing.T) {
	now := time.Now()
	for _, names := range [][2]string{{"", "p"}, {"s", ""}, {strings.Repeat("s", ticket.MaxServer+1), "p"}, {"s", strings.Repeat("p", ticket.MaxPlayer+1)}} {
		_, err := ticket.NewBody(names[0], names[1], now, now)
		require.ErrorContains(t, err, "name must have")
	}
	for _, seconds := range []int64{-1, math.MaxUint32 + 1} {
		_, err := ticket.NewBody("s", "p", now, time.Unix(seconds, 0))
		require.ErrorContains(t, err, "times must lie")
	}
}

func TestOnlyAnIntactHelloIsAccepted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		held, want := anyTicket(t), anyHello(t)
		message, _ := want.Append(nil, held)
		got, e := accept(message)
		require.NotNil(t, e)
		require.Equal(t, []any{want.Channel, want.Nonce, want.Cookie, held.Body}, []any{got.Channel, got.Nonce, got.Cookie, got.Body})
		require.LessOrEqual(t, len(message), ticket.MaxHelloSize)

		_, e = accept(withBitFlipped(t, message))
		require.Nil(t, e)
		overheard, _ := want.Append(nil, ticket.Ticket{Body: held.Body, Tag: held.Tag})
		_, e = accept(overheard)
		require.Nil(t, e)
		for size := range message { // as TCP may deliver it
			_, err := ticket.ParseHello(message[:size])
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
	})
}

func TestReplyIsForOneHelloAndHidesTheSecrets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		held, hello, cookie := anyTicket(t), anyHello(t), anyCookie(t)
		message, client := hello.Append(nil, held)
		hello.Nonce++
		_, later := hello.Append(nil, held)
		_, edge := accept(message)
		renewed := renew(held.Body)

		for _, c := range []struct {
			b    []byte
			want ticket.Reply
		}{
			{edge.AppendChallenge(nil, cookie), ticket.Reply{Cookie: cookie}},
			{edge.AppendWelcome(nil, renewed), ticket.Reply{Welcome: true, Renewed: renewed}},
		} {
			got, ok := client.ParseReply(c.b, held)
			require.True(t, ok)
			require.Equal(t, c.want, got)
			_, ok = later.ParseReply(c.b, held)
			require.False(t, ok)
			_, ok = client.ParseReply(withBitFlipped(t, c.b), held)
			require.False(t, ok)
			_, err := ticket.ParseHello(c.b)
			require.Error(t, err, "two edges could answer each other for ever")
			for _, secret := range [][]byte{held.Secret[:], renewed.Secret[:]} {
				require.False(t, bytes.Contains(message, secret) || bytes.Contains(c.b, secret))
			}
		}
	})
}

func TestNoReplyIsLargerThanAnyHello(t *testing.T) {
	smallest, _ := new(ticket.Hello).Append(nil, signed(t, "s", "p", 0, 0))
	rapid.Check(t, func(t *rapid.T) {
		held := anyTicket(t)
		message, e := anyHello(t).Append(nil, held)
		require.GreaterOrEqual(t, len(message), len(smallest))
		require.Less(t, len(e.AppendChallenge(nil, anyCookie(t))), len(smallest))
		require.Less(t, len(e.AppendWelcome(nil, renew(held.Body))), len(smallest))
	})
}

func FuzzParse(f *testing.F) {
	text := alice(f).Text()
	for _, seed := range []string{"", text, " " + text + "=\n", text[:30], text + "AA", "!"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ticket.Parse(text)
		if err != nil {
			require.Less(t, len(err.Error()), 80, "it may quote the text")
			return
		}
		b := got.Body
		rebuilt, err := ticket.NewBody(string(b.Server()), string(b.Player()), b.Issued(), b.Expires())
		require.NoError(t, err)
		require.Equal(t, b, rebuilt)
		again, err := ticket.Parse(got.Text())
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}

func FuzzParseHello(f *testing.F) {
	genuine, e := (&ticket.Hello{Channel: 3, Nonce: 7}).Append(nil, alice(f))
	for _, seed := range [][]byte{nil, genuine, genuine[:50], append(bytes.Clone(genuine), "more"...), e.AppendWelcome(nil, alice(f))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		h, err := ticket.ParseHello(b)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			require.Less(t, len(b), ticket.MaxHelloSize, "a connection could be read without end")
		}
		if err != nil {
			return
		}
		require.True(t, bytes.HasPrefix(b, h.Message))
		require.Greater(t, len(h.Message), ticket.WelcomeSize)
		require.Less(t, h.Channel, uint8(ticket.Channels))
		const macSize = 16
		rewritten, _ := h.Append(nil, ticket.Ticket{Body: h.Body, Tag: h.Tag})
		require.Equal(t, h.Message[:len(h.Message)-macSize], rewritten[:len(rewritten)-macSize])
		_, e := accept(b)
		require.Equal(t, bytes.Equal(h.Message, genuine), e != nil)
	})
}

func FuzzParseReply(f *testing.F) {
	held := alice(f)
	hello, e := new(ticket.Hello).Append(nil, held)
	challenge, welcome := e.AppendChallenge(nil, [ticket.CookieSize]byte{1}), e.AppendWelcome(nil, renew(held.Body))
	for _, seed := range [][]byte{nil, hello, challenge, welcome, welcome[:ticket.ChallengeSize], []byte(ticket.Magic)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		_, ok := e.ParseReply(b, held)
		require.Equal(t, bytes.Equal(b, challenge) || bytes.Equal(b, welcome), ok)
	})
}
