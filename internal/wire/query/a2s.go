package query

import "strings"

// These are from https://developer.valvesoftware.com/wiki/Server_queries.
const (
	a2sWhole = "\xff\xff\xff\xff"
	a2sSplit = "\xfe\xff\xff\xff" // a part of a long answer

	a2sInfoRequest  = a2sWhole + "TSource Engine Query\x00"
	a2sInfo         = a2sWhole + "I"
	a2sInfoGoldSrc  = a2sWhole + "m"
	a2sChallenge    = a2sWhole + "A"
	a2sChallengeLen = 4
)

// a2s is the Source engine's A2S_INFO.
type a2s struct{}

func (a2s) Request() []byte { return []byte(a2sInfoRequest) }

// Read doesn't take a challenge for the answer. A filter in front of the game
// can send challenges by itself, and goes on when the game has stopped.
func (a2s) Read(reply []byte) (bool, []byte) {
	text := string(reply)
	if challenge, ok := strings.CutPrefix(text, a2sChallenge); ok && len(challenge) >= a2sChallengeLen {
		return false, []byte(a2sInfoRequest + challenge[:a2sChallengeLen])
	}
	return strings.HasPrefix(text, a2sInfo) || strings.HasPrefix(text, a2sInfoGoldSrc) || strings.HasPrefix(text, a2sSplit), nil
}
