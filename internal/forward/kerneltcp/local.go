package kerneltcp

import (
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/internal/forward/nat"
)

// localRoutes copies the host's local routes to the program, on a goroutine of its own. It follows each
// change at once, since the host resets the connections of a floating address until the program knows it.
type localRoutes struct {
	program *nat.Edge
	known   map[netip.Prefix]bool
	done    chan struct{}
	running sync.WaitGroup
}

func followLocalRoutes(program *nat.Edge, log *slog.Logger) (*localRoutes, error) {
	l := &localRoutes{program: program, done: make(chan struct{})}
	if err := l.copyAll(); err != nil {
		return nil, fmt.Errorf("read the host's local routes: %w", err)
	}
	l.running.Go(func() {
		for {
			if err := l.follow(); err != nil {
				log.Debug("the host's local routes will be read again", "reason", err)
			}
			select {
			case <-l.done:
				return
			case <-time.After(time.Second):
			}
		}
	})
	return l, nil
}

// follow returns when l is closed, or when it has missed a change.
func (l *localRoutes) follow() error {
	updates, stop := make(chan netlink.RouteUpdate), make(chan struct{})
	if err := netlink.RouteSubscribe(updates, stop); err != nil {
		return err
	}
	defer func() {
		close(stop)
		for range updates { // so that its sender can end
		}
	}()
	err := l.copyAll()
	for err == nil {
		select {
		case <-l.done:
			return nil
		case u, open := <-updates:
			switch {
			case !open:
				return unix.ENOBUFS
			case u.Route.Type != unix.RTN_LOCAL || u.Table != unix.RT_TABLE_LOCAL:
			case u.Type == unix.RTM_NEWROUTE:
				err = l.add(&u.Route)
			default: // another interface may have the same address
				err = l.copyAll()
			}
		}
	}
	return err
}

func (l *localRoutes) copyAll() error {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL}, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_TYPE)
	if err != nil {
		return err
	}
	before := l.known
	l.known = map[netip.Prefix]bool{}
	for i := range routes {
		if err := l.add(&routes[i]); err != nil {
			return err
		}
	}
	for network := range before {
		if !l.known[network] {
			_ = l.program.SetLocal(network, false) // it is there
		}
	}
	return nil
}

func (l *localRoutes) add(r *netlink.Route) error {
	network, err := netip.ParsePrefix(r.Dst.String())
	if err != nil {
		return nil //nolint:nilerr // a route of another family
	}
	l.known[network] = true
	return l.program.SetLocal(network, true)
}

func (l *localRoutes) close() {
	close(l.done)
	l.running.Wait()
}
