package controller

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

	"gameserver.relay/relay/internal/discovery"
)

// A server that takes more than maxWrites in a writeWindow is being fought over,
// as by two installs with a pool of one name, and is left for the rest of it.
const (
	maxWrites   = 20
	writeWindow = time.Minute
)

var errContested = errors.New("something keeps undoing our writes: does another relay serve this pool?")

// publisher writes to servers' objects. Any write can make one of their
// operator's own fail, so there is none that isn't needed: two in a normal life.
type publisher struct {
	client        dynamic.Interface
	statusAddress bool
	log           *slog.Logger
	written       sync.Map // discovery.Key to writes
}

// writes is what we have lately done to one server.
type writes struct {
	version string // that the last one made
	count   int
	since   time.Time
}

func (p *publisher) writesTo(key discovery.Key) writes {
	value, _ := p.written.Load(key)
	w, _ := value.(writes)
	return w
}

// ahead reports whether we have written to a server since s was its state.
func (p *publisher) ahead(s *discovery.Server) bool {
	return older(s.Version, p.writesTo(s.Key).version)
}

func (p *publisher) forget(key discovery.Key) { p.written.Delete(key) }

// announce writes the address first, so a server that has the label has it all.
func (p *publisher) announce(ctx context.Context, s *discovery.Server, want discovery.Published) error {
	have := s.Published
	if p.statusAddress && !slices.Equal(have.Addresses, want.Addresses) {
		// The list is atomic, and applying it would take it from Agones. The
		// tests make sure that we replace only the list that we have seen.
		err := p.write(ctx, s, types.JSONPatchType, []object{
			{"op": "test", "path": "/metadata/uid", "value": s.UID},
			{"op": "test", "path": "/status/addresses", "value": have.Addresses},
			{"op": "add", "path": "/status/addresses", "value": want.Addresses},
		})
		if err != nil {
			return fmt.Errorf("add the status address: %w", err)
		}
	}
	if have.Endpoint == want.Endpoint && have.Endpoints == want.Endpoints && have.Ready == want.Ready && have.Status == want.Status {
		return nil
	}
	annotations := object{discovery.EndpointAnnotation: want.Endpoint, discovery.EndpointsAnnotation: want.Endpoints}
	if want.Status != "" {
		annotations[s.Kind.StatusAnnotation] = want.Status
	}
	// With the UID, this can't create the server or write to a later one of its name.
	err := p.write(ctx, s, types.ApplyPatchType, object{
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
	p.log.Info("server published", "server", s.Key.String(), "endpoint", want.Endpoint)
	return nil
}

// withdraw uses a merge patch, since an apply would leave a copied label in place.
func (p *publisher) withdraw(ctx context.Context, s *discovery.Server) error {
	have := s.Published
	if have.Endpoint == "" && have.Endpoints == "" && have.Ready == "" {
		return nil
	}
	annotations := object{discovery.EndpointAnnotation: nil, discovery.EndpointsAnnotation: nil}
	if kind := cmp.Or(s.FormerKind, s.Kind); kind.Status != nil {
		annotations[kind.StatusAnnotation] = kind.Status(discovery.Pod{}, nil, false)
	}
	body := object{"metadata": object{
		"resourceVersion": s.Version,
		"labels":          object{discovery.ReadyLabel: nil},
		"annotations":     annotations,
	}}
	if addresses := statusAddresses(s, nil); p.statusAddress && len(addresses) < len(have.Addresses) {
		body["status"] = object{"addresses": addresses}
	}
	if err := p.write(ctx, s, types.MergePatchType, body); err != nil {
		return fmt.Errorf("withdraw the endpoints: %w", err)
	}
	p.log.Info("server withdrawn", "server", s.Key.String())
	return nil
}

func (p *publisher) write(ctx context.Context, s *discovery.Server, kind types.PatchType, body any) error {
	w := p.writesTo(s.Key)
	if time.Since(w.since) > writeWindow {
		w.count, w.since = 0, time.Now()
	}
	if w.count == maxWrites {
		return errContested
	}
	u, err := patch(ctx, p.client.Resource(s.Kind.Resource).Namespace(s.Namespace), s.Name, kind, body)
	if err == nil {
		p.written.Store(s.Key, writes{u.GetResourceVersion(), w.count + 1, w.since})
	}
	return err
}
