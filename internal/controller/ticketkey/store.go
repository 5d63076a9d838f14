package ticketkey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

const (
	syncPoll    = 10 * time.Millisecond
	createRetry = time.Second
)

// Store follows the Secret, and keeps its last good keys. It is safe for concurrent use.
type Store struct {
	install *k8s.Install
	name    string
	changed func(first bool)
	secret  *discovery.Informer[version]
	tried   chan struct{} // closed when the first attempt to get the keys has ended
	standIn Master        // known to nobody

	mu          sync.Mutex
	master      Master            // nil until the Secret has been good
	byNamespace map[string]string // so that a namespace's routes share one string
	err         error             // what is wrong with the Secret now
}

// version is what the Secret has at one time.
type version struct {
	master Master
	err    error
}

// NewStore returns a Store that calls changed after each change of the keys. It makes no request until it runs.
func NewStore(install *k8s.Install, changed func(first bool)) *Store {
	name := SecretName(install.Name)
	s := &Store{install: install, name: name, changed: changed, tried: make(chan struct{}), standIn: Master{newKey()}, byNamespace: map[string]string{}}
	s.err = fmt.Errorf("the Secret %s can't be read yet: the controller needs list and watch on it", name)
	s.secret = discovery.NewInformer(install.Core.Secrets(install.Namespace), discovery.Watch[*corev1.Secret, version]{
		Resource: "secret " + name,
		Name:     name,
		Reduce: func(secret *corev1.Secret) (v version) {
			v.master, v.err = parse(secret)
			return v
		},
		Changed: func(_ discovery.Key, v version, deleted bool) {
			if deleted {
				v = version{err: s.missing()}
			}
			s.observe(v)
		},
		Log: install.Log,
	})
	return s
}

func (s *Store) missing() error {
	return fmt.Errorf("the Secret %s is missing: restore it, or create it with a new key in its entry %q, and give the matchmakers their keys again", s.name, entry)
}

// Run follows the Secret until ctx ends. If there is none at the start, it creates one only with mayCreate.
func (s *Store) Run(ctx context.Context, mayCreate bool) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.secret.Run(ctx) })

	tried := sync.OnceFunc(func() { close(s.tried) })
	defer tried()
	_ = wait.PollUntilContextCancel(ctx, syncPoll, true, func(context.Context) (bool, error) {
		if s.secret.Refused() {
			tried()
		}
		return s.secret.Synced(), nil
	})
	_ = wait.PollUntilContextCancel(ctx, createRetry, true, func(ctx context.Context) (bool, error) {
		defer tried()
		return ctx.Err() != nil || s.ensure(ctx, mayCreate), nil
	})
}

// ensure creates a missing Secret if it may, and reports whether there is nothing more to try.
func (s *Store) ensure(ctx context.Context, mayCreate bool) (done bool) {
	switch v := s.secret.Get(discovery.Key{Namespace: s.install.Namespace, Name: s.name}); {
	case v.master != nil || v.err != nil:
		return true
	case !mayCreate:
		s.observe(version{err: s.missing()})
		return true
	}
	secret, err := create(ctx, s.install)
	if err != nil {
		if ctx.Err() == nil && !apierrors.IsAlreadyExists(err) { // or else the watch is about to deliver it
			s.observe(version{err: fmt.Errorf("create the Secret %s: %w", s.name, err)})
		}
		return false
	}
	s.install.Log.Info("ticket key created", "secret", s.name)
	master, err := parse(secret)
	s.observe(version{master, err})
	return true
}

// AwaitFirstRead returns when Run has the keys or knows why it hasn't, or when ctx ends.
func (s *Store) AwaitFirstRead(ctx context.Context) {
	select {
	case <-s.tried:
	case <-ctx.Done():
	}
}

func (s *Store) observe(v version) {
	s.mu.Lock()
	old, oldErr := s.master, s.err
	differs := v.err == nil && !slices.Equal(old, v.master)
	if s.err = v.err; differs {
		s.master = v.master
		clear(s.byNamespace)
	}
	s.mu.Unlock()

	switch log := s.install.Log; {
	case v.err == nil && (differs || oldErr != nil):
		log.Info("ticket keys read", "secret", s.name, "keys", len(v.master))
	case v.err == nil || oldErr != nil && oldErr.Error() == v.err.Error():
	case old != nil:
		log.Error("the ticket keys can't be read, so the last good ones stay", "error", v.err)
	default:
		log.Error("the ticket keys can't be read, so new servers wait, and each edge keeps the keys that it has", "error", v.err)
	}
	if differs {
		s.changed(old == nil)
	}
}

// Lock returns what closes a route of a namespace. It always has a key, so it never leaves a route open.
func (s *Store) Lock(namespace string) route.Tickets {
	s.mu.Lock()
	defer s.mu.Unlock()
	master := s.master
	if master == nil {
		master = s.standIn
	}
	if s.byNamespace[namespace] == "" {
		s.byNamespace[namespace] = master.For(namespace)
	}
	return route.Tickets{Keys: s.byNamespace[namespace], KeysUnknown: s.master == nil}
}

// Err says what is wrong with the Secret, or returns nil.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
