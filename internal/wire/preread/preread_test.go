package preread

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// hello is what Go's TLS client sends first.
func hello(host string) []byte {
	near, far := net.Pipe()
	defer far.Close()
	go func() { _ = tls.Client(near, &tls.Config{ServerName: host}).Handshake() }()
	b := make([]byte, MaxSize)
	n, _ := far.Read(b)
	return b[:n]
}

// inRecords cuts one TLS record into several.
func inRecords(record []byte, size int) (b []byte) {
	for fragment := range slices.Chunk(record[5:], size) {
		b = append(binary.BigEndian.AppendUint16(append(b, record[:3]...), uint16(len(fragment))), fragment...)
	}
	return b
}

func handshake(host string) []byte {
	packet := binary.AppendUvarint([]byte{0, 0xff, 0x05}, uint64(len(host)))
	packet = append(append(packet, host...), 0x63, 0xdd, 2)
	return append(binary.AppendUvarint(nil, uint64(len(packet))), packet...)
}

func request(host, path string) []byte {
	return []byte("GET " + path + "?a=/b HTTP/1.1\r\nUpgrade: websocket\r\nhOsT: " + host + ":443\r\n\r\n")
}

func TestNameIsFoundOnlyInTheWholeMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		host := rapid.StringMatching(`[a-zA-Z]{1,60}(\.[a-zA-Z]{1,60}){0,3}`).Draw(t, "host")
		want := Name{Host: strings.ToLower(host)}
		var b []byte
		switch rapid.IntRange(0, 2).Draw(t, "protocol") {
		case 0:
			b, want.TLS = inRecords(hello(host), rapid.IntRange(20, 2000).Draw(t, "record")), true
		case 1:
			b = handshake(host + rapid.SampledFrom([]string{"", ".", "\x00FML3\x00", ".///192.0.2.7:51000///1700000000"}).Draw(t, "suffix"))
		default:
			want.Path = rapid.StringMatching(`(/[a-zA-Z0-9]{0,9}){1,3}`).Draw(t, "path")
			b, want.HTTP = request(host, want.Path), true
		}
		for n := range b {
			if _, err := Parse(b[:n]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("after %d bytes: %v", n, err)
			}
		}
		got, err := Parse(append(b, rapid.SliceOf(rapid.Byte()).Draw(t, "what follows")...))
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestMalformedInputIsRejectedAtOnce(t *testing.T) {
	for _, junk := range []string{
		"SSH-2.0-OpenSSH", "hello", "\x16\x04", "\xff\xff\xff\xff", "\xfe\x01\xfa", "GET /\r\n\r\n",
		string(handshake("host/game1")), "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("a", MaxSize),
		"GET / HTTP/1.1\r\n" + strings.Repeat("a:\r\n", 200),
	} {
		_, err := Parse([]byte(junk))
		assert.ErrorIs(t, err, errMalformed, "%.40q", junk)
	}
}

func TestMatchesCutAtSlashes(t *testing.T) {
	assert.Equal(t, []string{"a/game10/x", "a/game10", "a", "/game10/x", "/game10", "*"}, slices.Collect(Name{Host: "a", Path: "/game10/x"}.Matches()))
	assert.Equal(t, []string{"a.b.c/x", "a.b.c", "*.b.c/x", "*.b.c", "*.c/x", "*.c", "/x", "*"}, slices.Collect(Name{Host: "a.b.c", Path: "/x"}.Matches()))
	assert.Len(t, slices.Collect(Name{Host: strings.Repeat("a.", 100) + "a"}.Matches()), 1+8+1, "a host of many labels causes few lookups")
	assert.Equal(t, []string{"/", "*"}, slices.Collect(Name{Host: strings.Repeat("a", 600), Path: "/"}.Matches()))
}

// fuzz checks that more bytes never change the result, however they come in pieces.
func fuzz(f *testing.F, seed []byte) {
	f.Add(seed, uint16(len(seed)/2))
	f.Fuzz(func(t *testing.T, b []byte, cut uint16) {
		whole, err := Parse(b)
		switch part, early := Parse(b[:min(int(cut), len(b))]); {
		case early == nil:
			require.NoError(t, err)
			require.Equal(t, whole, part)
		case errors.Is(early, errMalformed):
			require.ErrorIs(t, err, errMalformed)
		}
	})
}

func FuzzTLS(f *testing.F)       { fuzz(f, inRecords(hello("play.example.com"), 200)) }
func FuzzHTTP(f *testing.F)      { fuzz(f, request("play.example.com", "/game1")) }
func FuzzMinecraft(f *testing.F) { fuzz(f, handshake("play.example.com")) }
