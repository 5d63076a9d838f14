// Package sidecar is the data path of a sidecar, which runs beside a game server, and of an agent, which
// does the same from outside for many. It takes the encap header off what edges send, and passes the rest
// to the game from the player's own address. It does so by intercepting an ordinary UDP or TCP listener.
//
// Only one worker may have a Pod's port, since a player can arrive through any edge.
package sidecar

import (
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/forward/netns"
	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/tcp"
	"gameserver.relay/relay/internal/forward/translator"
	"gameserver.relay/relay/internal/forward/transparent"
	"gameserver.relay/relay/internal/forward/udp"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/encap"
)

var errTranslateOff = errors.New("--translate is off")

// Options configure a Pod.
type Options struct {
	Namespace *netns.Namespace // nil for the process's own
	Port      uint16
	Keys      []encap.Key // any of which an edge may use
	TCP       tcp.Options

	// Translate has the Pod's kernel carry the sessions that it can.
	Translate                      bool
	IdleTimeout, UnansweredTimeout time.Duration

	// HasPredecessor says that an agent which has released the Pod still has connections there.
	HasPredecessor bool
	// Release, if set, is called on a worker when a successor asks for the Pod, and reports whether it can have it.
	Release func() bool
	// CapturingChanged, if set, is called on a worker too.
	CapturingChanged func()

	Log *slog.Logger
}

// Pod is the sockets and the kernel state in one game's network namespace.
type Pod struct {
	// Sockets are by protocol, and become their listeners'.
	Sockets [2]sock.Group

	options      Options
	udpDecoder   encap.Decoder
	tcpDecoder   encap.Decoder
	messages     *encap.MessageCodec
	binder       *transparent.Binder
	translator   *translator.Translator // nil if noTranslator isn't
	noTranslator error
	capturing    atomic.Bool
}

// Open binds the port first. That fails with EADDRINUSE if another process serves the Pod, before anything of its is touched.
func Open(o Options) (*Pod, error) {
	p := &Pod{
		options: o, udpDecoder: encap.NewDecoder(o.Keys, route.UDP), tcpDecoder: encap.NewDecoder(o.Keys, route.TCP),
		messages: encap.NewMessageCodec(o.Keys, time.Now()), noTranslator: errTranslateOff,
	}
	err := o.Namespace.Do(p.bind)
	if err == nil {
		p.binder, err = transparent.Open(o.Namespace, o.HasPredecessor, p.isTranslated, o.Log)
	}
	if err != nil {
		sock.Close(slices.Concat(p.Sockets[route.UDP].FDs, p.Sockets[route.TCP].FDs)...)
		return nil, err
	}
	if o.Translate {
		p.translator, p.noTranslator = translator.Open(translator.Options{
			Namespace: o.Namespace, Port: o.Port, InUserspace: p.binder.Has, IdleTimeout: o.IdleTimeout, UnansweredTimeout: o.UnansweredTimeout,
		})
	}
	if p.translator == nil && o.Namespace != nil {
		p.detach() // an earlier agent's translations would never expire
	}
	return p, nil
}

func (p *Pod) bind() (err error) {
	key := route.Key{Protocol: route.UDP, Port: p.options.Port}
	if p.Sockets[route.UDP], err = udp.Bind(key, 1); err == nil {
		key.Protocol = route.TCP
		p.Sockets[route.TCP], err = tcp.Bind(key, 1, p.options.TCP)
	}
	if err != nil {
		return fmt.Errorf("listen on %s: %w", key, err)
	}
	return nil
}

// Port is the port that edges send to.
func (p *Pod) Port() uint16 { return p.options.Port }

// Kernel returns the state of the translations, or why there can be none.
func (p *Pod) Kernel() (translator.Status, error) {
	if p.translator == nil {
		return translator.Status{}, p.noTranslator
	}
	return p.translator.Status(), nil
}

func (p *Pod) isTranslated(f transparent.Flow) bool {
	return p.translator != nil && p.translator.Has(f)
}

// Capturing reports whether an edge is getting the game's outbound datagrams.
func (p *Pod) Capturing() bool { return p.capturing.Load() }

func (p *Pod) setCapturing(capturing bool) {
	if p.capturing.Swap(capturing) != capturing && p.options.CapturingChanged != nil {
		p.options.CapturingChanged()
	}
}

func (p *Pod) translated(protocol route.Protocol, picks meter.Picker) iter.Seq[meter.Session] {
	if p.translator == nil {
		return func(func(meter.Session) bool) {}
	}
	return p.translator.Sessions(protocol, picks)
}

// Leave says what a Pod leaves in its namespace.
type Leave uint8

// The choices.
const (
	Nothing      Leave = iota
	Translations       // for a process that is yet to start
	Everything         // but its own flows' rules, for a successor that is running
)

// Close is for after both listeners have been closed.
func (p *Pod) Close(leave Leave) {
	p.binder.Close(leave == Everything)
	if p.translator == nil {
		return
	}
	if leave == Nothing {
		p.translator.ResetConnections()
		p.detach()
	}
	p.translator.Close()
}

func (p *Pod) detach() {
	if err := p.options.Namespace.Do(func() error { nat.DetachPod(); return nil }); err != nil {
		p.options.Log.Error("can't remove the tc programs", "error", err)
	}
}
