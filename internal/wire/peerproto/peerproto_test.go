package peerproto

import (
	"encoding/hex"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var flow = NewFlow(netip.MustParseAddrPort("192.0.2.1:4660"), 20000, "a")

func drawFlow(t *rapid.T) (Flow, [16]byte) {
	size := rapid.SampledFrom([]int{4, 16}).Draw(t, "family")
	addr := func() [16]byte {
		b := rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "addr")
		b[0] |= 0x20 // not mapped
		return as16(b)
	}
	return Flow{addr(), rapid.Uint16().Draw(t, "from"), rapid.Uint16().Draw(t, "port"), rapid.Uint32().Draw(t, "member")}, addr()
}

// Edges of different releases talk to each other, so these bytes can change only with the Version.
func TestFormats(t *testing.T) {
	record := Record{Kind: Claim, Worker: 2, Opened: 3, Flow: flow}
	assert.Equal(t, "010000020000000300000000000000000000ffffc000020112344e20e40c292c", hex.EncodeToString(record.Append(nil)))
	message := Message{Kind: Open, Fragmentation: 1, HasTail: true, Flow: flow, Local: netip.MustParseAddr("198.51.100.1").As16()}
	assert.Equal(t, "010912344e20e40c292cc0000201c6336401", hex.EncodeToString(message.Append(nil)))
	assert.Equal(t, "000000000000000502", hex.EncodeToString(Heartbeat{5, Draining}.Append(nil)))
}

func TestMessagesAndRecordsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flow, local := drawFlow(t)
		m := Message{Kind: Kind(rapid.IntRange(0, int(kinds)-1).Draw(t, "kind")), Flow: flow, HasTail: rapid.Bool().Draw(t, "tail"), Fragmentation: rapid.Uint8Max(2).Draw(t, "f")}
		switch m.Kind {
		case Open, Roam:
			m.Local = local
		case Redirect:
			m.Worker = rapid.Uint16().Draw(t, "worker")
		}
		b := m.Append(nil)
		require.LessOrEqual(t, len(b), MaxMessageSize)
		got, size := ParseMessage(append(b, "payload"...))
		require.Equal(t, []any{m, len(b)}, []any{got, size})
		_, size = ParseMessage(b[:rapid.IntRange(0, len(b)-1).Draw(t, "cut")])
		require.Zero(t, size)

		r := Record{Withdraw, rapid.Uint16().Draw(t, "worker"), rapid.Uint32().Draw(t, "opened"), flow}
		require.Equal(t, r, ParseRecord((*[RecordSize]byte)(r.Append(nil))))
	})
}

func TestReplayFilterAcceptsEachCounterOnceWithinItsWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f ReplayFilter
		seen, latest := map[uint64]bool{}, uint64(0)
		for _, step := range rapid.SliceOfN(rapid.Int64Range(-2*Window, 2*Window), 1, 200).Draw(t, "steps") {
			counter := uint64(max(int64(latest)+step, 1))
			want := !seen[counter] && counter+Window >= latest
			require.Equal(t, want, f.Accept(counter), counter)
			seen[counter], latest = true, max(latest, counter)
		}
	})
}

func TestFlowsSpreadOverTheLanes(t *testing.T) {
	var counts [Lanes]int
	for port := range 1600 {
		f := flow
		f.PlayerPort = uint16(port * 16)
		counts[f.Hash(0)%Lanes]++
	}
	for _, n := range counts {
		assert.InDelta(t, 100, n, 40)
	}
}

func TestADatagramNeedsNoAllocation(t *testing.T) {
	c, err := NewCipher(Key{1})
	require.NoError(t, err)
	buffer := make([]byte, 200)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		m := Message{Flow: NewFlow(flow.PlayerAddr(), 20000, "a")}
		m.Append(buffer[:HeaderSize])
		c.Seal(buffer, Header{To: uint16(m.Flow.Hash(0))})
		body, _ := c.Open(buffer)
		if got, _ := ParseMessage(body); got != m {
			t.Fatal(got)
		}
	}))
}

func FuzzDatagram(f *testing.F) {
	f.Add((&Message{Kind: Open, Flow: flow, Local: flow.Player}).Append(nil))
	f.Add(make([]byte, 60))
	c, err := NewCipher(Key{1})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, size := ParseMessage(b); size > 0 {
			require.LessOrEqual(t, size, len(b))
			again, _ := ParseMessage(m.Append(nil))
			require.Equal(t, m.Flow, again.Flow)
		}
		if h, ok := ParseHeartbeat(b); ok {
			require.Equal(t, b[:HeartbeatSize], h.Append(nil))
		}
		if _, ok := ParseHeader(b); ok {
			_, ok = c.Open(append([]byte{}, b...))
			require.False(t, ok, "a forgery")
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add((&Record{Kind: Claim, Flow: flow}).Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		var encoded [RecordSize]byte
		copy(encoded[:], b)
		r := ParseRecord(&encoded)
		encoded[1] = 0
		require.Equal(t, encoded[:], r.Append(nil))
	})
}
