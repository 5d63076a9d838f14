package teeworlds

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte("\x04\x00\x00\xff\xff\xff\xff\x05abcd\x00\x00"))
	f.Add([]byte("\x21abcdefgh\xff\xff\xff\xffbea2\x20\x6f"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if p, ok := parse(b); ok {
			require.True(t, bytes.HasPrefix(b, p.marshal()), "only padding may be lost")
		}
	})
}
