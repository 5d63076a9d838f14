// Package publish writes a server's public endpoints on its object, and withdraws them.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/discovery"
)

// More than maxWrites to one server in a writeWindow means that something undoes them, such as
// another install with a pool of the same name. The server is left alone for the rest of the window.
const (
	maxWrites   = 20
	writeWindow = time.Minute
)

var errContested = errors.New("something keeps undoing our writes: does another relay serve this pool?")

type object = map[string]any

// Publisher writes to servers' objects. Any write can make one by Agones or OpenKruiseGame
// fail with a conflict, so it makes only those that are needed: two in a server's normal life.
type Publisher struct {
	Client        dynamic.Interface
	StatusAddress bool // whether to write status.addresses
	Log           *slog.Logger

	written sync.Map // discovery.Key to writes
}

// writes are the recent ones to one server.
type writes struct {
	version string // that the last one made
	count   int
	since   time.Time
}

func (p *Publisher) writesTo(key discovery.Key) writes {
	value, _ := p.written.Load(key)
	w, _ := value.(writes)
	return w
}

// LastVersion returns the resourceVersion that the last write to a server made, if there was one.
func (p *Publisher) LastVersion(key discovery.Key) string { return p.writesTo(key).version }

// Forget drops the record of the writes to a server.
func (p *Publisher) Forget(key discovery.Key) { p.written.Delete(key) }

// Publish writes the status address first, so that a server that has the ready label has everything.
func (p *Publisher) Publish(ctx context.Context, s *discovery.Server, want discovery.Published) error {
	have := s.Published
	if p.StatusAddress && !slices.Equal(have.Addresses, want.Addresses) {
		// The list is atomic, so applying it would take it from Agones. The
		// test operations ensure that only the list that we have seen is replaced.
		err := p.patch(ctx, s, types.JSONPatchType, []object{
			{"op": "test", "path": "/metadata/uid", "value": s.UID},
			{"op": "test", "path": "/status/addresses", "value": have.Addresses},
			{"op": "add", "path": "/status/addresses", "value": want.Addresses},
		})
		if err != nil {
			return fmt.Errorf("add the status address: %w", err)
		}
	}
	if have.Endpoint == want.Endpoint && have.Endpoints == want.Endpoints && have.Ready == want.Ready && have.Status == want.Status &&
		have.TicketServer == want.TicketServer {
		return nil
	}
	annotations := object{discovery.EndpointAnnotation: want.Endpoint, discovery.EndpointsAnnotation: want.Endpoints}
	if want.TicketServer != "" {
		annotations[discovery.TicketServerAnnotation] = want.TicketServer
	} else if have.TicketServer != "" { // an apply would leave a copied one in place
		metadata := object{"uid": s.UID, "annotations": object{discovery.TicketServerAnnotation: nil}}
		if err := p.patch(ctx, s, types.MergePatchType, object{"metadata": metadata}); err != nil {
			return fmt.Errorf("remove the name for tickets: %w", err)
		}
	}
	if want.Status != "" {
		annotations[s.Kind.StatusAnnotation] = want.Status
	}
	// With the UID, this can't create the server or write to a later one of its name.
	err := p.patch(ctx, s, types.ApplyPatchType, object{
		"apiVersion": s.Kind.APIVersion(),
		"kind":       s.Kind.Name,
		"metadata": object{
			"name":        s.Name,
			"uid":         s.UID,
			"labels":      object{discovery.ReadyLabel: want.Ready},
			"annotations": annotations,
		},
	})
	if err != nil {
		return fmt.Errorf("publish the endpoints: %w", err)
	}
	p.Log.Info("server published", "server", s.Key.String(), "endpoint", want.Endpoint)
	return nil
}

// Withdraw removes what Publish wrote. It uses a merge patch, because an apply would leave a copied label in place.
func (p *Publisher) Withdraw(ctx context.Context, s *discovery.Server) error {
	have := s.Published
	if have.Endpoint == "" && have.Endpoints == "" && have.Ready == "" && have.TicketServer == "" {
		return nil
	}
	annotations := object{discovery.EndpointAnnotation: nil, discovery.EndpointsAnnotation: nil, discovery.TicketServerAnnotation: nil}
	if kind := cmp.Or(s.FormerKind, s.Kind); kind.Status != nil {
		annotations[kind.StatusAnnotation] = kind.Status(discovery.Pod{}, nil, false)
	}
	body := object{"metadata": object{
		"resourceVersion": s.Version,
		"labels":          object{discovery.ReadyLabel: nil},
		"annotations":     annotations,
	}}
	if addresses := statusAddresses(s, nil); p.StatusAddress && len(addresses) < len(have.Addresses) {
		body["status"] = object{"addresses": addresses}
	}
	if err := p.patch(ctx, s, types.MergePatchType, body); err != nil {
		return fmt.Errorf("withdraw the endpoints: %w", err)
	}
	p.Log.Info("server withdrawn", "server", s.Key.String())
	return nil
}

// WithdrawReady removes only the ready label, so that the server isn't allocated, and its game and its players still find its endpoints.
func (p *Publisher) WithdrawReady(ctx context.Context, s *discovery.Server) error {
	if s.Published.Ready != "true" {
		return nil
	}
	metadata := object{"resourceVersion": s.Version, "labels": object{discovery.ReadyLabel: nil}}
	if s.Kind.Status != nil {
		metadata["annotations"] = object{s.Kind.StatusAnnotation: s.Kind.Status(discovery.Pod{}, nil, false)}
	}
	if err := p.patch(ctx, s, types.MergePatchType, object{"metadata": metadata}); err != nil {
		return fmt.Errorf("withdraw the ready label: %w", err)
	}
	p.Log.Info("server is no longer ready", "server", s.Key.String())
	return nil
}

// Deallocate asks Agones to make a server Ready again. That doesn't reset the game, so an annotation tells it to.
func (p *Publisher) Deallocate(ctx context.Context, s *discovery.Server) error {
	return p.patch(ctx, s, types.MergePatchType, object{
		"metadata": object{"resourceVersion": s.Version, "annotations": object{discovery.DeallocatedAnnotation: time.Now().UTC().Format(time.RFC3339)}},
		"status":   object{"state": "RequestReady"},
	})
}

func (p *Publisher) patch(ctx context.Context, s *discovery.Server, kind types.PatchType, body any) error {
	w := p.writesTo(s.Key)
	if time.Since(w.since) > writeWindow {
		w.count, w.since = 0, time.Now()
	}
	if w.count == maxWrites {
		return errContested
	}
	u, err := k8s.Patch(ctx, p.Client.Resource(s.Kind.Resource).Namespace(s.Namespace), s.Name, kind, body)
	if err == nil {
		p.written.Store(s.Key, writes{u.GetResourceVersion(), w.count + 1, w.since})
	}
	return err
}
