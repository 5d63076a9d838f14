package sessionlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

var arena, lobby = serverAt(20000, "games/arena"), serverAt(20001, "games/lobby")

func serverAt(port uint16, name string) *route.Route {
	return &route.Route{Key: route.Key{Protocol: route.UDP, Port: port}, Name: name}
}

func session(id int, bytes uint64) meter.Session {
	return meter.Session{ID: id, Address: netip.MustParseAddrPort("[2001:db8:1:2::7]:5000"), Answered: true, Bytes: [2]uint64{bytes}}
}

// disk takes writes until it is full.
type disk struct {
	sync.Mutex
	bytes.Buffer
	size    int // 0 for no limit
	largest int // write
}

func (d *disk) Write(b []byte) (int, error) {
	d.Lock()
	defer d.Unlock()
	if d.largest = max(d.largest, len(b)); d.size > 0 && d.Len()+len(b) > d.size {
		n, _ := d.Buffer.Write(b[:d.size-d.Len()])
		return n, syscall.ENOSPC
	}
	return d.Buffer.Write(b)
}

func open(t *testing.T, o Options) *Log {
	o.Interval, o.Log = time.Minute, slog.New(slog.DiscardHandler)
	l, err := Open(o)
	require.NoError(t, err)
	return l
}

type anyLine struct {
	Type, Server, Player string
	Bytes                byDirection
	OverRate             int `json:"over_rate"`
	Lost                 int
	UnansweredBytes      uint64 `json:"unanswered_bytes"`
}

// parse returns the lines, the sum of their bytes, and how many aren't JSON.
func parse(text string) (lines []anyLine, sum uint64, broken int) {
	for text := range strings.Lines(text) {
		var line anyLine
		if json.Unmarshal([]byte(text), &line) != nil {
			broken++
			continue
		}
		lines, sum = append(lines, line), sum+line.Bytes.ToServer
	}
	return lines, sum, broken
}

func TestEachLineHasTheTrafficSinceTheLast(t *testing.T) {
	var out disk
	l := open(t, Options{Path: "-", Stdout: &out, Rate: 1, Networks: true})
	hostile := serverAt(20000, "a\"\n{\xff")
	l.Record(hostile, session(1, 10), meter.Ongoing)
	l.Record(hostile, session(1, 10), meter.Ongoing)
	l.Record(hostile, session(2, 500), meter.EndIdle)
	l.Record(hostile, session(1, 17), meter.EndIdle)
	l.Start()
	l.Close()

	var want []anyLine
	for _, n := range []uint64{10, 500, 7} {
		want = append(want, anyLine{Type: "session", Server: "a\"\n{\uFFFD", Player: "2001:db8:1::/48", Bytes: byDirection{ToServer: n}})
	}
	lines, _, _ := parse(out.String())
	assert.Equal(t, want, lines)
	assert.Empty(t, l.logged)
}

func TestAFloodLeavesLinesForOtherRoutesAndForAShutdown(t *testing.T) {
	var out disk
	l := open(t, Options{Path: "-", Stdout: &out, Rate: 1})
	for id := range 1000 {
		l.Record(arena, session(id, 1), meter.EndIdle)
	}
	flooded := l.Stats().OverRate
	assert.InDelta(t, 970, flooded, 5, "one route has half of a minute's lines")
	l.Record(lobby, session(1000, 1), meter.EndIdle)
	for id := range 100 {
		l.Record(arena, session(2000+id, 1), meter.EndShutdown)
	}
	l.Start()
	l.Close()

	lines, sum, _ := parse(out.String())
	assert.EqualValues(t, 1101, sum)
	assert.Len(t, lines, 1101-int(flooded)+1)
	assert.Equal(t, anyLine{Type: "summary", Server: arena.Name, Bytes: byDirection{ToServer: flooded}, OverRate: int(flooded)}, lines[len(lines)-1])
	assert.LessOrEqual(t, out.largest, maxWrite)
}

func TestOneRouteCanHaveTheWholeRate(t *testing.T) {
	now := time.Now()
	l := newLimiter(10, time.Minute, now)
	for range 5 {
		had := 0
		for range 6000 {
			if now = now.Add(10 * time.Millisecond); l.allow(now, had) {
				had++
			}
		}
		assert.InDelta(t, 600, had, 2)
	}
}

func TestAFullQueueKeepsTheSum(t *testing.T) {
	var out disk
	l := open(t, Options{Path: "-", Stdout: &out, Rate: 1_000_000})
	for id := range queueSize + 10 {
		l.Record(arena, session(id, 1), meter.EndIdle)
	}
	l.Start()
	l.request(&l.due.stop)
	<-l.stopped

	lines, sum, _ := parse(out.String())
	assert.EqualValues(t, queueSize+10, sum)
	assert.Equal(t, 10, lines[len(lines)-1].Lost)
	assert.Equal(t, Stats{Written: queueSize + 1, Lost: 10}, l.Stats())
}

func TestAShortWriteAnywhereKeepsTheSum(t *testing.T) {
	l := open(t, Options{Path: "-", Rate: 1_000_000})
	for size := 1; size < 700; size++ {
		out := &disk{size: size}
		l.out, l.queue = &output{Writer: out}, l.queue[:0]
		for id := range 3 {
			l.Record(arena, session(id, 100), meter.EndIdle)
		}
		l.writeRecords(l.queue)
		l.writeSummaries()
		require.ErrorIs(t, l.Stats().Err, syscall.ENOSPC)
		out.size = 0
		l.writeSummaries()
		require.NoError(t, l.Stats().Err)

		_, sum, broken := parse(out.String())
		require.EqualValues(t, 300, sum, out.String())
		require.LessOrEqual(t, broken, 1)
	}
}

func TestAFileKeepsNoPartOfALine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	l := open(t, Options{Path: path, Rate: 1})
	defer l.Close()
	for id := range 3 {
		l.Record(arena, session(id, 100), meter.EndIdle)
	}
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 500, Max: limit.Max}))
	l.writeRecords(l.queue)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))
	l.writeSummaries()

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	_, sum, broken := parse(string(text))
	assert.EqualValues(t, 300, sum)
	assert.Zero(t, broken)
	assert.EqualValues(t, 2, l.Stats().Lost)
}

func TestAnExistingFileIsClosedToOthersAndItsLastLineEnded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(path, []byte(`{"version":1,"ty`), 0o600))
	require.NoError(t, os.Chmod(path, 0o644))
	l := open(t, Options{Path: path, Rate: 1})
	l.Start()
	l.Record(arena, session(1, 100), meter.EndIdle)
	l.Close()

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	_, sum, broken := parse(string(text))
	assert.Equal(t, []any{uint64(100), 1}, []any{sum, broken})
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
}

func BenchmarkRecord(b *testing.B) {
	l, _ := Open(Options{Path: "-", Rate: 1_000_000_000})
	s := session(1, 100)
	for b.Loop() {
		l.Record(arena, s, meter.EndIdle)
		l.queue = l.queue[:0]
	}
}

func TestScanOfEveryPortCostsFewLinesAndCanBeLeftOutOfABill(t *testing.T) {
	var out disk
	l := open(t, Options{Path: "-", Stdout: &out, Rate: 1})
	l.Start()
	const ports, played = 1000, 1 << 20
	for port := range uint16(ports) {
		scan := session(int(port), 10)
		scan.Answered = false
		l.Record(serverAt(port, fmt.Sprint("games/", port)), scan, meter.EndIdle)
	}
	l.Record(arena, session(ports, played), meter.EndIdle)
	l.Close()

	lines, sum, _ := parse(out.String())
	assert.Len(t, lines, 1+30+1, "the session, half a minute's worth of summaries, and one for the rest")
	assert.EqualValues(t, played+10*ports, sum)
	for _, line := range lines {
		sum -= line.UnansweredBytes
	}
	assert.EqualValues(t, played, sum)
}
