package sidecar

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/forward/mmsg"
	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// releaseTimeout is how long a running agent has to answer.
const releaseTimeout = 100 * time.Millisecond

var errEdgeBehindNAT = errors.New("something translates an edge's address on its way to the Pod")

// receiveMessage answers a request.
func (u *UDP) receiveMessage(d *mmsg.Datagram) error {
	from := d.Flow()
	m, err := u.pod.messages.Decode(d.Payload(), from.Local.Addr(), u.ReadTime())
	if err != nil {
		return err
	}
	if t := u.pod.translator; t != nil {
		t.Forget(from)
	}
	answer := encap.Message{Type: encap.Answer, ID: m.ID, Key: m.Key, Result: encap.Refused}
	switch release := u.pod.options.Release; {
	case m.Type == encap.Release && from.Remote.IP.Addr().IsLoopback():
		if release != nil && release() {
			answer.Result = encap.Done
		}
	case m.Type == encap.Answer || m.Type == encap.Outbound:
		return encap.ErrForged
	case m.Type != encap.Hello && m.Edge.Addr() != from.Remote.IP.Addr(): // or else this is a copy
		if answer.Result = encap.Unsupported; u.pod.translator != nil {
			u.pod.translator.NoteRefusal(errEdgeBehindNAT)
		}
	case m.Type == encap.Offer:
		var known bool
		if answer.Result, known = u.capture.Offer(&m, from); !known {
			return nil
		}
	case u.pod.translator == nil:
		answer.Result = encap.Unsupported
	case m.Type == encap.Resume:
		answer.Result = u.pod.translator.Resume(&m, from.Local.Addr())
	case u.translate(&m, from.Local.Addr(), &answer):
		answer.Result = encap.Done
	}
	u.send(&answer, from)
	return nil
}

func (u *UDP) translate(m *encap.Message, pod netip.Addr, answer *encap.Message) (ok bool) {
	switch t := u.pod.translator; {
	case m.Type == encap.Hello:
		return true
	case m.Type != encap.Map || !m.Player.IsValid():
	case m.Protocol == route.TCP:
		return t.MapTCP(m, pod)
	case u.sessions[sessionKey{m.Player, m.GamePort}] == nil:
		answer.LastTag, ok = t.MapUDP(m, pod)
	}
	return ok
}

// send doesn't count a message as traffic. If it fails, the message is as good as lost.
func (u *UDP) send(m *encap.Message, to mmsg.Flow) {
	u.SendUncounted(u.pod.messages.Encode(m, to.Local.Addr(), time.Now()), &to)
}

// AskForRelease asks whatever has a Pod's port to give it up. An error means that it is no agent, or has none of the keys.
func AskForRelease(namespace *netns.Namespace, port uint16, keys []encap.Key) (granted bool, err error) {
	var conn *net.UDPConn
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	err = namespace.Do(func() (err error) {
		conn, err = net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback, port)))
		return err
	})
	if err != nil {
		return false, err
	}
	defer conn.Close() //nolint:errcheck // nothing is buffered
	_ = conn.SetDeadline(time.Now().Add(releaseTimeout))
	codec := encap.NewMessageCodec(keys, time.Time{})
	for key := range keys {
		if _, err := conn.Write(codec.Encode(&encap.Message{Type: encap.Release, Key: key}, loopback, time.Now())); err != nil {
			return false, err
		}
	}
	buffer := make([]byte, 256)
	n, err := conn.Read(buffer)
	if errors.Is(err, syscall.ECONNREFUSED) { // it may have answered the first request, and closed the port before the next
		n, err = conn.Read(buffer)
	}
	if err != nil {
		return false, err
	}
	answer, err := codec.Decode(buffer[:n], loopback, time.Now())
	return answer.Type == encap.Answer && answer.Result == encap.Done, err
}
