package certs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	checkInterval = 10 * time.Second
	retryInterval = time.Second
)

// Issuer keeps an install's certificates in two Secrets. They are made in the
// cluster and not by the chart, so no rendering of the chart can replace them.
// Every controller runs one: each write is conditional, so they can't disagree.
type Issuer struct {
	Secrets coreclient.SecretInterface
	Install string
	Host    string // the name that edges dial
	Log     *slog.Logger

	identity atomic.Pointer[Identity]
}

// The Secrets' names are the install's, with these endings.
const (
	controllerSecret = "-controller-tls"
	edgeSecret       = "-edge-tls"
)

// SecretNames returns the names of an install's Secrets.
func SecretNames(install string) []string {
	return []string{install + controllerSecret, install + edgeSecret}
}

// Source gives the controllers' identity.
func (i *Issuer) Source() Source {
	return func() (*Identity, error) {
		if id := i.identity.Load(); id != nil {
			return id, nil
		}
		return nil, errors.New("the certificates aren't issued yet")
	}
}

// Run follows the Secrets until ctx ends, and makes them whenever they are
// missing. It calls ready when it first has an identity.
func (i *Issuer) Run(ctx context.Context, ready func()) {
	var lastErr string
	for ctx.Err() == nil {
		wait := checkInterval
		switch err := i.sync(ctx); {
		case err == nil:
			ready()
			ready, lastErr = func() {}, ""
		case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || ctx.Err() != nil:
			wait = 0 // another controller was quicker
		default:
			if wait = retryInterval; err.Error() != lastErr {
				lastErr = err.Error()
				i.Log.Error("can't check the certificates, and will keep trying", "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (i *Issuer) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	b, err := i.ensure(ctx, i.Install+controllerSecret, func(have bundle) (bundle, error) {
		if have.identity(i.Host, time.Now()) != nil {
			return have, nil
		}
		return issue(i.Host, time.Now())
	})
	if err != nil {
		return err
	}
	i.identity.Store(b.identity(i.Host, time.Now()))
	_, err = i.ensure(ctx, i.Install+edgeSecret, func(bundle) (bundle, error) { return b.forEdges(), nil })
	return err
}

// ensure gives a Secret the data that want makes of what it has.
func (i *Issuer) ensure(ctx context.Context, name string, want func(have bundle) (bundle, error)) (bundle, error) {
	secret, err := i.Secrets.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS}
	} else if err != nil {
		return nil, fmt.Errorf("get Secret %s: %w", name, err)
	}
	data, err := want(secret.Data)
	if err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return data, err
	}
	if secret.Data = data; missing {
		_, err = i.Secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = i.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("write Secret %s: %w", name, err)
	}
	i.Log.Info("certificates written", "secret", name)
	return data, nil
}
