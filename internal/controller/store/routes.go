package store

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/match"
	"gameserver.relay/relay/internal/discovery"
)

// Routes reads and writes RelayRoutes. Routing never waits for it.
type Routes struct {
	*discovery.Informer[Route]
	client dynamic.ResourceInterface
	key    tokenKey
	log    *slog.Logger

	mu       sync.Mutex
	byServer map[discovery.Key]Route // from a write's response or from the watch, whichever is newer
}

// NewRoutes returns a store that, once it runs, calls changed when someone else writes a server's RelayRoute.
func NewRoutes(install *k8s.Install, changed func(server discovery.Key)) *Routes {
	rs := &Routes{
		client:   relayRoutes.client(install.Dynamic, install.Namespace),
		key:      tokenKey{secrets: install.Core.Secrets(install.Namespace), name: tokenKeyName(install.Name)},
		log:      install.Log,
		byServer: map[discovery.Key]Route{},
	}
	rs.Informer = relayRoutes.informer(install, func(r Route, deleted bool) {
		if r.version != "" && rs.observe(r, deleted) {
			changed(r.Owner.Key)
		}
	})
	return rs
}

// SyncedOrUnavailable reports whether the RelayRoutes have been read, or can't be.
// Serving without them is better than not serving.
func (rs *Routes) SyncedOrUnavailable() bool { return rs.Synced() || rs.Missing() || rs.Forbidden() }

// observe records a RelayRoute or its deletion, and reports whether that changes anything.
func (rs *Routes) observe(r Route, deleted bool) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	old, known := rs.byServer[r.Owner.Key]
	switch {
	case k8s.Older(r.version, old.version):
		return false
	case deleted:
		delete(rs.byServer, r.Owner.Key)
		return known
	}
	rs.byServer[r.Owner.Key] = r
	return r.version != old.version
}

// Get returns a server's RelayRoute.
func (rs *Routes) Get(server discovery.Key) (r Route, stored bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r, stored = rs.byServer[server]
	return r, stored
}

// AnyLocked reports whether any RelayRoute is of a server that needs tickets.
func (rs *Routes) AnyLocked() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.byServer {
		if r.Policy.Lock.On {
			return true
		}
	}
	return false
}

// Load returns the stored servers, each requesting the matches that it had, or with an Err if those can't be read.
// The last one written comes first, because a match that has changed owner may still be in its old owner's RelayRoute.
func (rs *Routes) Load(ctx context.Context) (servers []match.Server) {
	rs.mu.Lock()
	stored := slices.Collect(maps.Values(rs.byServer))
	rs.mu.Unlock()
	slices.SortFunc(stored, func(a, b Route) int { return k8s.CompareVersions(b.version, a.version) })

	var cipher tokenCipher
	if slices.ContainsFunc(stored, func(r Route) bool { return r.encrypted != nil }) {
		cipher = rs.awaitKey(ctx)
	}
	for _, r := range stored {
		if !match.Known(r.classifier.Kind) {
			rs.log.Warn("a RelayRoute is of a kind that this release doesn't have", "server", r.Owner.Key.String(), "kind", r.classifier.Kind)
			continue
		}
		matches, err := r.matches(cipher)
		if err != nil {
			rs.log.Warn("can't read a RelayRoute", "server", r.Owner.Key.String(), "error", err)
		}
		servers = append(servers, match.Server{Binding: r.Binding, Classifier: r.classifier, Requested: matches, Err: err})
	}
	return servers
}

// awaitKey retries while that may help. It returns the zero value if the key can't be read.
func (rs *Routes) awaitKey(ctx context.Context) (cipher tokenCipher) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, k8s.Timeout)
		defer cancel()
		var err error
		if cipher, err = rs.key.get(ctx); err != nil {
			rs.log.Error("can't get the key of the stored tokens", "error", err)
		}
		return err == nil || event.IsWarning(err), nil
	})
	return cipher
}

// Save writes a server's RelayRoute, unless that is up to date.
func (rs *Routes) Save(ctx context.Context, s match.Server) (err error) {
	if !rs.Synced() {
		return event.Warnf(event.ReasonWriteFailed, "its route can't be stored for the next controller, since this one can't list RelayRoutes: see its log")
	}
	var cipher tokenCipher
	if s.Secret() {
		if cipher, err = rs.key.get(ctx); err != nil {
			return err
		}
	}
	old, stored := rs.Get(s.Owner.Key)
	if matches, err := old.matches(cipher); err == nil && old.Binding == s.Binding && old.classifier == s.Classifier && slices.Equal(matches, s.Granted) {
		return nil
	}
	r := Route{Binding: s.Binding, classifier: s.Classifier, version: old.version}
	switch {
	case s.Granted == nil:
	case s.Secret():
		r.encrypted = cipher.encrypt(s.Granted, s.Owner.UID)
	default:
		r.name = s.Granted[0]
	}
	u, err := encodeRoute(r)
	if err == nil && stored {
		if u, err = rs.client.Update(ctx, u, metav1.UpdateOptions{FieldManager: k8s.FieldManager}); apierrors.IsNotFound(err) {
			rs.observe(old, true)
		}
	} else if err == nil {
		u, err = rs.client.Create(ctx, u, metav1.CreateOptions{FieldManager: k8s.FieldManager})
	}
	if err != nil {
		return fmt.Errorf("write RelayRoute %s: %w", routeName(s.Owner.Key), err)
	}
	rs.observe(decodeRoute(u), false)
	return nil
}

// Delete deletes a RelayRoute, if it still has the version of r.
func (rs *Routes) Delete(ctx context.Context, r Route) error {
	name := routeName(r.Owner.Key)
	err := rs.client.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &r.version}})
	if k8s.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete RelayRoute %s: %w", name, err)
	}
	rs.observe(r, true)
	return nil
}
