// Package bans keeps an install's bans in a Secret, and passes each version on to the edges.
//
// It is a Secret because bans are players' addresses, and a namespace's ConfigMaps are open to anyone who may view it.
package bans

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// entry has the list as text.
const entry = "bans"

// SecretName returns the name of the Secret with an install's bans. It is created with the first ban.
func SecretName(install string) string { return install + "-bans" }

// Store follows that Secret. While it can't tell what the bans are it sends nothing, so the edges keep the last ones.
type Store struct {
	install *k8s.Install
	name    string
	send    func(route.Bans)
	secret  *discovery.Informer[stored]
	writing sync.Mutex // so that this process's changes don't conflict with each other

	mu      sync.Mutex
	version string // of the Secret, when it was last seen
	bans    route.Bans
	known   bool // bans has been sent
}

// stored is one version of the Secret.
type stored struct {
	version string
	bans    route.Bans
	err     error
}

// NewStore returns a Store that is not yet running.
func NewStore(install *k8s.Install, send func(route.Bans)) *Store {
	s := &Store{install: install, name: SecretName(install.Name), send: send}
	s.secret = discovery.NewInformer(install.Core.Secrets(install.Namespace), discovery.Watch[*corev1.Secret, stored]{
		Resource: "secret " + s.name,
		Name:     s.name,
		Reduce:   reduce,
		Changed: func(_ discovery.Key, value stored, deleted bool) {
			if deleted {
				value = stored{version: value.version}
			}
			s.observe(value)
		},
		Log: install.Log,
	})
	return s
}

func reduce(secret *corev1.Secret) stored {
	if len(secret.Data) == 0 { // the operator has created it, for a controller that may not
		return stored{version: secret.ResourceVersion}
	}
	bans, err := route.ParseBans(string(secret.Data[entry]))
	if err != nil {
		err = fmt.Errorf("correct its entry %q, or delete it: %w", entry, err)
	}
	return stored{secret.ResourceVersion, bans, err}
}

// Run follows the Secret until ctx ends.
func (s *Store) Run(ctx context.Context) { s.secret.Run(ctx) }

// SyncedOrRefused reports whether Start can be called. Routes don't wait for a right that the controller lacks.
func (s *Store) SyncedOrRefused() bool { return s.secret.Synced() || s.secret.Refused() }

// Start sends an empty list if there is no Secret. Any other first version has been sent already.
func (s *Store) Start() {
	if !s.secret.Synced() {
		s.install.Log.Warn("edges are sent no bans, since the controller needs list and watch on their Secret", "secret", s.name)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.version == "" {
		s.publish(nil)
	}
}

// observe takes a version from the watch or from a write, whichever has it first.
func (s *Store) observe(value stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k8s.Older(value.version, s.version) {
		return
	}
	if s.version = value.version; value.err != nil {
		s.install.Log.Error("the bans can't be read, so the edges keep the last ones", "secret", s.name, "error", value.err)
	} else if !s.known || !value.bans.Equal(s.bans) {
		s.publish(value.bans)
		s.install.Log.Info("bans sent", "bans", len(value.bans.At(time.Now())))
	}
}

func (s *Store) publish(bans route.Bans) {
	s.bans, s.known = bans, true
	s.send(bans)
}

// Bans returns those that are in force.
func (s *Store) Bans() (route.Bans, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.known {
		return nil, fmt.Errorf("the Secret %s can't be read, and the log says why", s.name)
	}
	return s.bans.At(time.Now()), nil
}

// Change stores a change, without the bans that have ended, and sends the result before it returns.
func (s *Store) Change(ctx context.Context, change route.BanChange) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, lostRace, func() error { return s.write(ctx, change) })
	if err != nil {
		return fmt.Errorf("the Secret %s can't take the change: %w", s.name, err)
	}
	return nil
}

func (s *Store) write(ctx context.Context, change route.BanChange) error {
	secrets := s.install.Core.Secrets(s.install.Namespace)
	var old stored
	secret, err := secrets.Get(ctx, s.name, metav1.GetOptions{})
	if k8s.IgnoreNotFound(err) != nil {
		return err
	}
	exists := err == nil
	if !exists {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	} else if old = reduce(secret); old.err != nil {
		return old.err
	}
	bans, err := change(old.bans.At(time.Now()))
	if err != nil || !exists && len(bans) == 0 {
		return err
	}
	if secret.Data = map[string][]byte{entry: []byte(bans.Text())}; exists {
		secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: k8s.FieldManager})
	} else {
		secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: k8s.FieldManager})
	}
	if !exists && apierrors.IsForbidden(err) {
		return fmt.Errorf("create it with kubectl --namespace %s create secret generic %s, and try again: %w", s.install.Namespace, s.name, err)
	}
	if err == nil {
		s.observe(stored{version: secret.ResourceVersion, bans: bans})
	}
	return err
}
