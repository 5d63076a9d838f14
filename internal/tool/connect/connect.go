// Package connect is `relay connect`: a local forwarder that shows a ticket on behalf of a game that knows nothing of them.
package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"gameserver.relay/relay/ticket"
)

const (
	// errorPause keeps a socket that fails every call, as when descriptors have run out, from taking a whole CPU.
	errorPause = 100 * time.Millisecond
	// lookupTimeout bounds how long a slow resolver delays the start.
	lookupTimeout = time.Second
)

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
	tickets    tickets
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
	if isOwn(ctx, o.Relay, local) {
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

	f := &forwarder{Options: o, log: log, tickets: tickets{given: o.Ticket}}
	u := newUDP(f, datagrams)
	f.goroutines.Go(func() { u.serve(ctx) })
	f.goroutines.Go(func() { u.watch(ctx) })
	f.goroutines.Go(func() { f.serveTCP(ctx, streams) })
	<-ctx.Done()
	err = errors.Join(datagrams.Close(), streams.Close())
	f.goroutines.Wait()
	return err
}

// isOwn reports whether the forwarder would dial itself, and so open connections without end. A name that can't be looked up now may work later.
func isOwn(ctx context.Context, relay string, local netip.AddrPort) bool {
	host, port, _ := net.SplitHostPort(relay)
	if port != strconv.Itoa(int(local.Port())) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return slices.ContainsFunc(addrs, func(a netip.Addr) bool {
		return a.Unmap() == local.Addr().Unmap() || a.IsLoopback() && local.Addr().IsUnspecified()
	})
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

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
