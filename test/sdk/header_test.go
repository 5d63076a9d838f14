package sdk

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	wire "gameserver.relay/relay/internal/wire/ticket"
	"gameserver.relay/relay/test/rig"
)

// These are relay_tcp_state.
const (
	tcpJoining = iota
	tcpJoined
	tcpFailed
)

// script is a list of calls for testdata/driver.c, and what each must print.
type script struct{ calls, want []string }

func (s *script) call(name string, now int64, nonce uint64, data []byte, want string) {
	s.calls, s.want = append(s.calls, fmt.Sprintf("%s %d %d x%x", name, now, nonce, data)), append(s.want, want)
}

func (s *script) parse(t wire.Ticket) { s.call("parse", 0, 0, []byte(t.Text()), printed(t)) }

func (s *script) tcpReceive(data []byte, used, state int) {
	s.call("tcp_receive", 0, 0, data, fmt.Sprint(used, state))
}

func printed(t wire.Ticket) string {
	return fmt.Sprintf("%x%x%x %d", t.Body, t.Tag, t.Secret, t.Body.Expires().Unix())
}

func (s *script) run(t *testing.T, driver string) {
	cmd := exec.Command(driver)
	cmd.Stdin = strings.NewReader(strings.Join(s.calls, "\n"))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out[max(0, len(out)-2000):])
	got := strings.Split(string(out), "\n")
	require.Len(t, got, len(s.want)+1)
	for i, want := range s.want {
		if got[i] != want {
			require.Equal(t, want, got[i], "after these calls:\n%s", strings.Join(s.calls[max(0, i-20):i+1], "\n"))
		}
	}
}

func TestHeader(t *testing.T) {
	for language, command := range map[string][]string{
		"C99":   {"gcc", "-std=c99", "-O2"},
		"C++11": {"g++", "-std=c++11", "-xc++", "-fsanitize=undefined,bounds-strict", "-fsanitize-undefined-trap-on-error"},
	} {
		t.Run(language, func(t *testing.T) {
			driver := filepath.Join(t.TempDir(), "driver")
			out, err := exec.Command(rig.Need(t, command[0]), append(command[1:], "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wconversion", "-Wshadow",
				"-I", rig.Path("sdk/c"), "-o", driver, "testdata/driver.c")...).CombinedOutput()
			require.NoError(t, err, "%s", out)
			t.Run("passes the vectors", func(t *testing.T) { vectorScript(t).run(t, driver) })
			t.Run("gives up on TCP", func(t *testing.T) { tcpFailureScript(t).run(t, driver) })
			t.Run("does as Go does", func(t *testing.T) { randomScript(t).run(t, driver) })
		})
	}
}

func vectorScript(t *testing.T) *script {
	s, published := new(script), publishedVectors(t)
	for _, v := range published.InvalidTickets {
		s.call("parse", 0, 0, []byte(v.Ticket), "")
	}
	s.call("udp_init", 0, 0, []byte{0}, "refused")
	for _, v := range published.Exchanges {
		for size := range len(v.Ticket) {
			s.call("parse", 0, 0, []byte(v.Ticket[:size]), "")
		}
		s.call("parse", 0, 0, []byte(v.Ticket+strings.Repeat("A", 600)), "")
		s.call("parse", 0, 0, []byte(" "+v.Ticket+"==\r\n"), fmt.Sprint(v.Body+v.Tag+v.Secret, " ", v.Expires))
		nonce, renewed := rig.Must(strconv.ParseUint(v.Nonce, 16, 64))(t), printed(rig.Must(wire.Parse(v.RenewedTicket))(t))
		challenge, welcome := rig.Must(hex.DecodeString(v.Challenge))(t), rig.Must(hex.DecodeString(v.Welcome))(t)

		s.call("udp_init", 0, nonce, []byte{wire.Channels}, "refused")
		s.call("udp_init", 0, nonce, []byte{v.Channel}, "")
		s.call("udp_poll", 0, 0, nil, v.FirstHello)
		s.call("udp_receive", 1, 0, challenge, fmt.Sprint(wire.Challenged))
		s.call("udp_poll", 1, 0, nil, v.SecondHello)
		s.call("udp_receive", 2, 0, welcome, fmt.Sprint(wire.Welcomed))
		s.call("udp_ticket", 0, 0, nil, renewed)
		if v.Channel != 0 {
			continue
		}
		s.call("tcp_init", 0, nonce, nil, "")
		s.call("tcp_poll", 0, 0, nil, v.FirstHello)
		for i := range challenge {
			s.call("tcp_poll", 0, 0, nil, "")
			s.tcpReceive(challenge[i:i+1], 1, tcpJoining)
		}
		s.call("tcp_poll", 0, 0, nil, v.SecondHello)
		s.tcpReceive(append(welcome, "the game's"...), len(welcome), tcpJoined)
		s.call("tcp_ticket", 0, 0, nil, renewed)
	}
	return s
}

func tcpFailureScript(t *testing.T) *script {
	s, signed := new(script), rig.Must(wire.Parse(publishedVectors(t).Exchanges[0].Ticket))(t)
	s.parse(signed)
	s.call("tcp_init", 0, 0, nil, "")
	s.tcpReceive([]byte("HTTP/1.1 400 Bad Request"), len(wire.Magic), tcpFailed)

	s.call("tcp_init", 0, 0, nil, "")
	_, another := (&wire.Hello{Nonce: 1}).Append(nil, signed)
	s.tcpReceive(another.AppendWelcome(nil, signed), wire.WelcomeSize, tcpFailed)

	s.call("tcp_init", 0, 0, nil, "")
	for i, state := range []int{tcpJoining, tcpJoining, tcpFailed} {
		hello, e := (&wire.Hello{Nonce: uint64(i)}).Append(nil, signed)
		s.call("tcp_poll", 0, 0, nil, hex.EncodeToString(hello))
		s.tcpReceive(e.AppendChallenge(nil, [wire.CookieSize]byte{}), wire.ChallengeSize, state)
	}
	s.call("tcp_poll", 0, 0, nil, "")
	return s
}

// randomScript records what the Go client does with late, repeated and damaged replies. Its names have 128 lengths, to cross each edge of SHA-256's blocks.
func randomScript(t *testing.T) *script {
	s, random, signer := new(script), rand.New(rand.NewPCG(1, 2)), wire.NewSigner(textKey)
	for size := 1; size <= wire.MaxPlayer; size++ {
		signed := signer.Sign(rig.Must(wire.NewBody("arena", strings.Repeat("p", size), time.Unix(issued, 0), time.Unix(issued, 0)))(t))
		now, nonce, channel := int64(size-1), random.Uint64(), uint8(size%wire.Channels)
		client := wire.NewClient(signed, channel, nonce, time.UnixMilli(now))
		s.parse(signed)
		s.call("udp_init", now, nonce, []byte{channel}, "")

		var hellos [][]byte
		for range 150 {
			switch step := random.IntN(20); {
			case step < 7 || hellos == nil:
				now = max(now, client.Due().UnixMilli()-random.Int64N(4)/3*random.Int64N(300))
				hello := client.Poll(time.UnixMilli(now))
				if s.call("udp_poll", now, 0, nil, hex.EncodeToString(hello)); hello != nil {
					hellos = append(hellos, hello)
				}
			case step < 10:
				client.Sent(time.UnixMilli(now))
				s.call("udp_sent", now, 0, nil, "")
			case step == 10:
				client.NetworkChanged(time.UnixMilli(now))
				s.call("udp_network_changed", now, 0, nil, "")
			default:
				reply := randomReply(t, random, signer, hellos[max(0, len(hellos)-1-random.IntN(5)/3)])
				now += random.Int64N(50)
				s.call("udp_receive", now, 0, reply, fmt.Sprint(client.Receive(reply, time.UnixMilli(now))))
			}
			s.call("udp_state", 0, 0, nil, fmt.Sprint(map[bool]int{true: 1}[client.Joined()], client.Due().UnixMilli()))
		}
		s.call("udp_ticket", 0, 0, nil, printed(client.Ticket()))
	}
	return s
}

func randomReply(t *testing.T, random *rand.Rand, signer *wire.Signer, hello []byte) []byte {
	h := rig.Must(wire.ParseHello(hello))(t)
	e := h.Verify(signer.Sign(h.Body))
	reply := e.AppendChallenge(nil, [wire.CookieSize]byte{1, byte(random.Uint32())})
	if random.IntN(2) == 0 {
		reply = e.AppendWelcome(nil, signer.Sign(h.Body.AppendRenewed(nil, h.Body.Expires().Add(time.Minute))))
	}
	switch random.IntN(10) {
	case 0:
		reply[random.IntN(len(reply))] ^= 1 << random.IntN(8)
	case 1:
		return append(reply, 0)[:random.IntN(len(reply)+2)]
	case 2, 3, 4:
		return []byte("the game's")
	}
	return reply
}
