// Package connect is `relay connect`: a local forwarder that shows a ticket on behalf of a game that knows nothing of them.
package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"gameserver.relay/relay/ticket"
)

// errorPause keeps a socket that fails every call, as when descriptors have run out, from taking a whole CPU.
const errorPause = 100 * time.Millisecond

// Options say what to forward.
type Options struct {
	Listen, Relay string // HOST:PORT
	Ticket        ticket.Ticket
	IdleTimeout   time.Duration // of a local UDP client
	JoinTimeout   time.Duration
}

// forwarder is what the two protocols share.
type forwarder struct {
	Options
	log        *slog.Logger
	goroutines sync.WaitGroup

	ticketMu sync.Mutex
	newest   ticket.Ticket
}

// Run forwards until ctx ends. It says no hello until the game connects.
func Run(ctx context.Context, o Options, log *slog.Logger) error {
	if err := o.Ticket.Usable(); err != nil {
		return err
	}
	datagrams, streams, err := listen(o.Listen)
	if err != nil {
		return err
	}
	local := streams.Addr().(*net.TCPAddr).AddrPort()
	if relay, err := netip.ParseAddrPort(o.Relay); err == nil && isOwn(relay, local) {
		return errors.Join(fmt.Errorf("%s is this forwarder's own address: give --listen another port", o.Relay), datagrams.Close(), streams.Close())
	}
	claims := o.Ticket.Claims()
	log.Info("point the game at this address, on UDP or TCP", "listen", local.String(), "relay", o.Relay, "server", claims.Server, "player", claims.Player)
	if !local.Addr().IsLoopback() {
		log.Warn("listening beyond loopback: anyone who can reach this address joins as this player", "listen", local.String())
	}
	if ago := time.Since(claims.Expires); ago > 0 {
		log.Warn("the ticket has expired, unless this machine's clock is wrong", "ago", ago.Round(time.Second).String())
	}

	f := &forwarder{Options: o, log: log, newest: o.Ticket}
	u := newUDP(f, datagrams)
	f.goroutines.Go(func() { u.serve(ctx) })
	f.goroutines.Go(func() { u.watch(ctx) })
	f.goroutines.Go(func() { f.serveTCP(ctx, streams) })
	<-ctx.Done()
	err = errors.Join(datagrams.Close(), streams.Close())
	f.goroutines.Wait()
	return err
}

func isOwn(relay, local netip.AddrPort) bool {
	return relay.Port() == local.Port() && (relay.Addr() == local.Addr().Unmap() || relay.Addr().IsLoopback() && local.Addr().IsUnspecified())
}

// listen opens one port for both protocols.
func listen(address string) (*net.UDPConn, *net.TCPListener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	for tries := 1; ; tries++ {
		streams, err := net.ListenTCP("tcp", addr)
		if err != nil {
			return nil, nil, err
		}
		datagrams, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(streams.Addr().(*net.TCPAddr).AddrPort()))
		if err == nil {
			return datagrams, streams, nil
		}
		// The system has chosen a port that is free on TCP, which says nothing about UDP.
		if _ = streams.Close(); addr.Port != 0 || tries == 10 {
			return nil, nil, err
		}
	}
}

// ticket returns the one to dial with. So a game can open another socket in mid-match, after its first ticket has expired.
func (f *forwarder) ticket() ticket.Ticket {
	f.ticketMu.Lock()
	defer f.ticketMu.Unlock()
	return f.newest
}

// renew also takes a ticket that lasts no longer, since it may be signed with a newer key.
func (f *forwarder) renew(t ticket.Ticket) {
	f.ticketMu.Lock()
	defer f.ticketMu.Unlock()
	if !t.Claims().Expires.Before(f.newest.Claims().Expires) {
		f.newest = t
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
