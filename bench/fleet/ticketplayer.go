package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/ticket"
)

const (
	ticketServerAnnotation = "gameserver.relay/ticket-server"

	joiningAtOnce  = 4
	stayingPlayers = 200
	joinTimeout    = 3 * time.Second

	// allJoinsTimeout ends a run in which nobody gets in.
	allJoinsTimeout = 3 * time.Minute
)

// joins is what one player for each server saw.
type joins struct {
	Reached    int    `json:"reached"`
	Answer     times  `json:"answer"`
	FirstError string `json:"firstError,omitempty"`
}

// ticketPlayer has a session with one server.
type ticketPlayer struct {
	*ticket.Conn
	pod [4]byte
}

// joinAll has a new player join each server, with a ticket from the install's key. It returns the first few, who stay.
func (f *fleet) joinAll(ctx context.Context, endpoint netip.AddrPort, master ticket.Key, name string, stay int) (j joins, staying []ticketPlayer) {
	ctx, cancel := context.WithTimeout(ctx, allJoinsTimeout)
	defer cancel()
	key, n := master.For(gameNamespace), len(f.servers)
	players, answers := make([]ticketPlayer, n), make([]time.Duration, n)
	var joining errgroup.Group
	joining.SetLimit(joiningAtOnce)
	for i, s := range f.servers {
		joining.Go(func() error {
			start := time.Now()
			players[i], s.err = s.joinByTicket(ctx, endpoint, key, name)
			if answers[i] = time.Since(start); s.err == nil && i >= stay {
				_ = players[i].Close()
			}
			return nil
		})
	}
	_ = joining.Wait()
	for i, s := range f.servers {
		if s.err != nil {
			j.FirstError = cmp.Or(j.FirstError, s.name+": "+s.err.Error())
		} else if j.Reached++; i < stay {
			staying = append(staying, players[i])
		}
	}
	j.Answer = newTimes(answers)
	return j, staying
}

// joinByTicket signs for the name that the server publishes, as a matchmaker does, and joins from an address of the player's own.
func (s *server) joinByTicket(ctx context.Context, endpoint netip.AddrPort, key ticket.Key, name string) (p ticketPlayer, err error) {
	gs, _ := s.cache.get()
	t, err := ticket.Sign(key, ticket.Claims{Server: gs.Annotations[ticketServerAnnotation], Player: name, Expires: time.Now().Add(time.Minute)})
	if err != nil {
		return p, err
	}
	p.pod = s.ip.As4()
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(198, 18, 128+p.pod[2], p.pod[3])})
	if err != nil {
		return p, err
	}
	if p.Conn, err = (&ticket.Dialer{Timeout: joinTimeout}).Wrap(ctx, socket, endpoint, t); err != nil {
		return p, err
	}
	if err = p.ask(); err != nil {
		_ = p.Close()
	}
	return p, err
}

// ask sends the address of the Pod that the player means, until that Pod answers.
func (p ticketPlayer) ask() (err error) {
	const attempts = 6
	want, buffer := slices.Concat(p.pod[:], p.pod[:]), make([]byte, 64)
	for range attempts {
		if _, err := p.Write(p.pod[:]); err != nil {
			return err
		}
		_ = p.SetReadDeadline(time.Now().Add(joinTimeout / attempts))
		var n int
		if n, err = p.Read(buffer); err == nil && !slices.Equal(buffer[:n], want) {
			return fmt.Errorf("it was answered with %v, and not %v", buffer[:n], want)
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}
