package route

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOverlappingBansEndSeparately(t *testing.T) {
	bans, err := ParseBans("relay-bans 1\n192.0.2.7 2030-01-02T00:00:00Z\n\n192.0.2.0/24 2030-01-01T00:00:00Z\n")
	require.NoError(t, err)
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	assert.Equal(t, "192.0.2.0/24", bans.At(noon.AddDate(0, 0, -1)).Networks().String())
	assert.Equal(t, "192.0.2.7/32", bans.At(noon).Networks().String())
	assert.Empty(t, bans.At(noon.Add(12*time.Hour)))

	before := bans.Text()
	longer, err := bans.With(Ban{netip.MustParsePrefix("192.0.2.0/24"), noon.AddDate(1, 0, 0)})
	require.NoError(t, err)
	assert.Equal(t, "relay-bans 1\n192.0.2.0/24 2031-01-01T12:00:00Z\n192.0.2.7/32 2030-01-02T00:00:00Z\n", longer.Text())
	assert.Equal(t, before, bans.Text(), "a list is never modified")
}

func TestFullListOfTheLongestBansCanBeRead(t *testing.T) {
	until, addr := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), netip.MustParseAddr("2001:1db8:1111:1111:1111:1111:1111:1111")
	var bans Bans
	for ; len(bans) < MaxBans; addr = addr.Next() {
		bans = append(bans, Ban{netip.PrefixFrom(addr, 128), until})
	}
	read, err := ParseBans(bans.Text())
	require.NoError(t, err)
	assert.True(t, bans.Equal(read))

	_, err = bans.With(Ban{netip.PrefixFrom(addr, 128), until})
	assert.ErrorIs(t, err, ErrTooManyBans)
	_, err = bans.With(Ban{bans[7].Network, until.Add(time.Hour)})
	assert.NoError(t, err, "a ban can still be made longer")
}

func TestBadBansAreRefusedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   `its first line is ""`,
		"relay-bans 2\n":                     `reads only "relay-bans 1"`,
		"relay-bans 1\n\n192.0.2.1\n":        "line 3: want a network and a time",
		"relay-bans 1\n192.0.2.1:5 tomorrow": `line 2: "192.0.2.1:5" is not an address`,
		"relay-bans 1\n192.0.2.1 tomorrow":   `line 2: "tomorrow" is not a time`,
		"relay-bans 1\n::1 2030-01-01T00:00:00Z\n::1/128 2030-01-01T00:00:00Z": "::1/128 is listed twice",
	} {
		_, err := ParseBans(text)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParseBans(f *testing.F) {
	f.Add("relay-bans 1\n192.0.2.9/24 2030-01-01T00:00:00Z\n::ffff:192.0.2.1 2030-01-01T00:00:00.5Z\n2001:db8::/32 2031-01-01T00:00:00Z\n")
	f.Fuzz(func(t *testing.T, text string) {
		if bans, err := ParseBans(text); err == nil {
			again, err := ParseBans(bans.Text())
			require.NoError(t, err)
			require.True(t, bans.Equal(again))
		}
	})
}
