package transparent

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/sock"
)

// WithCommonFamily gives a flow two addresses of one family, which the game listens on.
func WithCommonFamily(f Flow, listensOnIPv6 func(Flow) bool) Flow {
	player, loopback := f.Player.Addr(), netip.IPv6Loopback()
	if player.Is6() && !listensOnIPv6(f) {
		player = PseudoIPv4(player)
	}
	if player.Is4() {
		loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if f.Player = netip.AddrPortFrom(player, f.Player.Port()); f.Game.Addr().Is4() != player.Is4() {
		f.Game = netip.AddrPortFrom(loopback, f.Game.Port())
	}
	return f
}

// PseudoIPv4 is the address that an IPv4-only game sees for an IPv6 player. It is a hash
// of the player's /64, so that a ban on it holds, in the reserved range 240.0.0.0/5.
// For an IPv4 player it is the zero Addr.
func PseudoIPv4(player netip.Addr) netip.Addr {
	if player.Is4() {
		return netip.Addr{}
	}
	sum := sha256.Sum256(player.AsSlice()[:8])
	return netip.AddrFrom4([4]byte{240 | sum[0]&7, sum[1], sum[2], sum[3]})
}

// ListensOnIPv6 looks for an IPv6 socket on the game's port that has no peer, in the calling thread's namespace.
// Binding the port to find out could make the game's own bind fail.
func ListensOnIPv6(f Flow) bool {
	sockets, _ := os.ReadFile("/proc/thread-self/net/" + f.Protocol.String() + "6")
	return bytes.Contains(sockets, fmt.Appendf(nil, ":%04X %032d:0000 ", f.Game.Port(), 0))
}

// bind falls back to an ephemeral port if something in the Pod has the player's port or
// may want it, as the game does when a client sends from the port that it sends to. It also
// does if the flow is in use, as by two players of one /64 with the same pseudo-IPv4 address.
func bind(f Flow, inUse bool) (Socket, error) {
	if !inUse && f.Player.Port() != f.Game.Port() {
		// One player's address may have a socket for each of the game's ports.
		s, err := open(f, sock.Option{Level: unix.SOL_SOCKET, Name: unix.SO_REUSEADDR, Value: 1})
		if !errors.Is(err, unix.EADDRINUSE) && !errors.Is(err, unix.EACCES) {
			return s, err
		}
	}
	f.Player = netip.AddrPortFrom(f.Player.Addr(), 0)
	return open(f)
}

func open(f Flow, options ...sock.Option) (Socket, error) {
	family := sock.Family(f.Player.Addr())
	transparent := sock.Option{Level: unix.SOL_IP, Name: unix.IP_TRANSPARENT, Value: 1}
	if family == unix.AF_INET6 {
		transparent = sock.Option{Level: unix.SOL_IPV6, Name: unix.IPV6_TRANSPARENT, Value: 1}
	}
	fd, err := sock.Open(family, sock.Type(f.Protocol), append(options, transparent)...)
	if err != nil {
		return Socket{}, err
	}
	if err = unix.Bind(fd, sock.Sockaddr(f.Player)); err != nil {
		sock.Close(fd)
		return Socket{}, fmt.Errorf("bind: %w", err)
	}
	f.Player = sock.Local(fd)
	return Socket{f, fd}, nil
}
