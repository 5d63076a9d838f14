package sidecar

import (
	"iter"
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

// interceptor is a sidecar's tcp.Interceptor.
type interceptor struct {
	decoder encap.Decoder
	binder  *transparent.Binder

	// A header opens one connection. It is remembered until it would be stale anyway.
	used, usedBefore map[encap.Header]bool
	rotateAt         time.Time
}

// TCP is a listener that faces edges.
type TCP struct {
	*tcp.Listener
	pod *Pod
}

// ServeTCP turns a new listener into the Pod's. It must be on the UDP listener's worker.
func (p *Pod) ServeTCP(l *tcp.Listener) *TCP {
	l.Intercept(&interceptor{decoder: p.tcpDecoder, binder: p.binder})
	return &TCP{l, p}
}

// Sessions describes the connections for an operator.
func (t *TCP) Sessions(picks meter.Picker) iter.Seq[meter.Session] {
	return func(yield func(meter.Session) bool) {
		for s := range t.Listener.Sessions(picks) {
			if !yield(s) {
				return
			}
		}
		t.pod.translated(route.TCP, picks)(yield)
	}
}

func (i *interceptor) ReadHeader(b []byte, local netip.Addr) (player, game netip.AddrPort, size int, err error) {
	now := time.Now()
	h, size, err := i.decoder.Decode(b, local, now)
	if err != nil {
		return player, game, 0, err
	}
	if now.After(i.rotateAt) {
		i.used, i.usedBefore, i.rotateAt = map[encap.Header]bool{}, i.used, now.Add(2*encap.MaxClockSkew)
	}
	if i.used[h] || i.usedBefore[h] {
		return player, game, 0, encap.ErrStale
	}
	i.used[h] = true
	return h.Player, h.Game, size, nil
}

func (i *interceptor) OpenSocket(player, game netip.AddrPort, done func(tcp.Socket, error)) {
	i.binder.Bind(transparent.Flow{Protocol: route.TCP, Player: player, Game: game}, func(s transparent.Socket, err error) {
		done(tcp.Socket{FD: s.FD, Backend: s.Game, Release: func() { i.binder.Release(s.Flow) }}, err)
	})
}
