package encap

import (
	"encoding/hex"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/route"
)

type receiver struct {
	decoder Decoder
	filter  ReplayFilter
}

func newReceiver() *receiver { return &receiver{decoder: decoder(route.UDP, key)} }

func (r *receiver) accepts(datagram []byte, at time.Time) bool {
	h, _, err := r.decoder.Decode(datagram, game.Addr(), at)
	return err == nil && r.filter.Accept(&h, at)
}

func encoded(e *Encoder, payload []byte, at time.Time) []byte {
	return slices.Concat(e.Encode(game, game, payload, at), payload)
}

func TestEachDatagramIsAcceptedOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type datagram struct {
			bytes    []byte
			edge     int
			at       time.Duration
			accepted bool
		}
		edges := []*Encoder{NewEncoder(key, route.UDP), NewEncoder(key, route.UDP)}
		edges[0].sender, edges[1].sender = 0, 1
		skews := []time.Duration{-20 * time.Second, 20 * time.Second}
		var sent []*datagram
		var clock time.Duration
		for range rapid.IntRange(1, 100).Draw(t, "datagrams") {
			clock += rapid.SampledFrom([]time.Duration{0, 0, 0, time.Millisecond, 100 * time.Millisecond}).Draw(t, "gap")
			edge, payload := rapid.IntRange(0, 1).Draw(t, "edge"), []byte{rapid.ByteMax(2).Draw(t, "payload")}
			sent = append(sent, &datagram{bytes: encoded(edges[edge], payload, now.Add(clock+skews[edge])), edge: edge, at: clock})
		}
		r, latest := newReceiver(), [2]time.Duration{}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(sent)-1), 0, 300).Draw(t, "arrivals") {
			d := sent[i]
			want := !d.accepted && latest[d.edge]-d.at <= maxReordering*time.Millisecond
			require.Equal(t, want, r.accepts(d.bytes, now.Add(clock)))
			d.accepted, latest[d.edge] = d.accepted || want, max(latest[d.edge], d.at)
		}
	})
}

func TestFastSenderIsAcceptedInBoundedMemory(t *testing.T) {
	e, r := NewEncoder(key, route.UDP), newReceiver()
	var sent [][]byte
	for i := range 3 * maxRemembered {
		sent = append(sent, encoded(e, []byte{byte(i % 50)}, now.Add(time.Duration(i)*2*time.Microsecond)))
		require.True(t, r.accepts(sent[i], now))
	}
	assert.False(t, slices.ContainsFunc(sent, func(d []byte) bool { return r.accepts(d, now) }))
	for _, w := range r.filter.windows {
		assert.LessOrEqual(t, cap(w.seen), maxRemembered)
	}
}

func TestSenderIsRememberedUntilItsHeadersAreStale(t *testing.T) {
	r := newReceiver()
	ahead := encoded(NewEncoder(key, route.UDP), nil, now.Add(MaxClockSkew))
	require.True(t, r.accepts(ahead, now))
	other := NewEncoder(key, route.UDP)
	for _, later := range []time.Time{now.Add(MaxClockSkew - time.Second), now.Add(2 * MaxClockSkew)} {
		require.True(t, r.accepts(encoded(other, nil, later), later))
	}
	assert.False(t, r.accepts(ahead, now.Add(2*MaxClockSkew)))

	later := now.Add(5 * MaxClockSkew)
	require.True(t, r.accepts(encoded(other, nil, later), later))
	assert.Len(t, r.filter.windows, 1)
}

func TestEdgeWhoseClockIsSetBackIsAccepted(t *testing.T) {
	e, r := NewEncoder(key, route.UDP), newReceiver()
	assert.True(t, r.accepts(encoded(e, nil, now), now))
	assert.True(t, r.accepts(encoded(e, nil, now.Add(-30*time.Second)), now))
}

func TestHeaderOfTheFirstReleaseIsAcceptedOnce(t *testing.T) {
	datagram, err := hex.DecodeString("141e611e61853e90d2000000000a0000052ced040bac52562320025da968656c6c6f")
	require.NoError(t, err)
	r := newReceiver()
	assert.True(t, r.accepts(datagram, now))
	assert.False(t, r.accepts(datagram, now))
}

func TestKeyHolderCannotUseUpMemory(t *testing.T) {
	f := ReplayFilter{Limit: 64 << 10}
	held := func() (bytes int) {
		for _, w := range f.windows {
			bytes += windowSize + cap(w.seen)*entrySize
		}
		return bytes
	}
	for i := range uint32(100_000) {
		f.Accept(&Header{Sender: i, Time: 5000}, now)
		require.True(t, f.Accept(&Header{Time: 5001 + i, tag: 1}, now), "a known sender goes on")
		require.False(t, f.Accept(&Header{Time: 5001 + i - min(i, 100), tag: 1}, now), "with no replay")
	}
	assert.LessOrEqual(t, held(), f.Limit)
	assert.True(t, f.Accept(&Header{Sender: 1 << 31}, now.Add(3*MaxClockSkew)), "there is room again once they are stale")
	assert.Equal(t, held(), f.size)
}
