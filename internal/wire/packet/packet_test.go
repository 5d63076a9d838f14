package packet

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// The kernel checks whole packets in test/blackbox.
var families = map[int]IP{
	ipv4Size: {Source: netip.MustParseAddrPort("192.0.2.1:1"), Destination: netip.MustParseAddrPort("198.51.100.2:65535")},
	ipv6Size: {Source: netip.MustParseAddrPort("[2001:db8::1]:1"), Destination: netip.MustParseAddrPort("[2001:db8::ffff]:65535")},
}

func TestSumIsThatOfRFC1071(t *testing.T) {
	assert.Equal(t, uint16(0xddf2), sum(0, []byte{0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7}))
	assert.Equal(t, uint16(0xf201), sum(0, []byte{0x00, 0x01, 0xf2}))
}

func TestDatagramNeverHasAChecksumOfZero(t *testing.T) {
	for header, ip := range families {
		for word := range 1 << 16 {
			datagram := AppendDatagram(nil, ip, []byte{byte(word >> 8), byte(word)})[header:]
			if ip.checksum(protocolUDP, datagram) != 0 || datagram[udpChecksumAt]|datagram[udpChecksumAt+1] == 0 {
				t.Fatalf("%x", datagram)
			}
		}
	}
}

func TestSegmentIsReadAsWrittenUnlessDamaged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		header, options := rapid.SampledFrom([]int{ipv4Size, ipv6Size}).Draw(t, "IP header"), 4*rapid.IntRange(0, 10).Draw(t, "option words")
		sent := Segment{
			IP: families[header], Seq: rapid.Uint32().Draw(t, "seq"), Ack: rapid.Uint32().Draw(t, "ack"), Flags: Flags(rapid.Byte().Draw(t, "flags")),
			Window:  rapid.Uint16().Draw(t, "window"),
			Options: append([]byte{}, rapid.SliceOfN(rapid.Byte(), options, options).Draw(t, "options")...),
			Data:    rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "data"),
		}
		b := sent.Append([]byte("before"))[len("before")+header:]
		read, intact, err := ParseSegment(sent.IP, b)
		require.NoError(t, err)
		require.True(t, intact)
		require.Equal(t, sent, read)

		b[len(b)-1] ^= 1
		_, intact, _ = ParseSegment(sent.IP, b)
		require.False(t, intact)
	})
}

func TestClampMSS(t *testing.T) {
	for options, want := range map[string]string{
		"020405b4":         "02040400",
		"02040218":         "02040218",
		"01010402020405b4": "0101040202040400",
		"00000000020405b4": "00000000020405b4",
		"03000000020405b4": "03000000020405b4",
		"080a0000020405b4": "080a0000020405b4",
	} {
		var s Segment
		s.Options, _ = hex.DecodeString(options)
		s.ClampMSS(1024)
		assert.Equal(t, want, hex.EncodeToString(s.Options), options)
	}
}

func FuzzParseSegment(f *testing.F) {
	ip := families[ipv4Size]
	f.Add((&Segment{IP: ip, Flags: SYN, Options: []byte{optionMSS, 4, 5, 180}, Data: []byte("data")}).Append(nil)[ipv4Size:])
	f.Fuzz(func(t *testing.T, b []byte) {
		original := bytes.Clone(b)
		s, _, err := ParseSegment(ip, b)
		if err != nil {
			return
		}
		s.ClampMSS(536)
		require.Equal(t, original, b, "the segment is a copy")
		again, intact, err := ParseSegment(ip, s.Append(nil)[ipv4Size:])
		require.NoError(t, err)
		require.True(t, intact)
		require.Equal(t, s, again)
	})
}
