// Package sidecarkey creates and deletes the Secret with the key that an install's edges share with its agents.
package sidecarkey

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/service"
)

const (
	entry   = "key"
	keySize = 32

	retryInterval = time.Second
)

func secretName(install *k8s.Install) string { return install.Name + "-sidecar-key" }

// Ensure returns once the Secret exists, or ctx has ended. Every controller calls it at start-up, without
// waiting to lead, because edges and agents can't start until it does. The API server lets only one create it.
func Ensure(ctx context.Context, install *k8s.Install) {
	var logged string
	_ = wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		err := create(ctx, install)
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			install.Log.Warn("the sidecar key can't be created yet, and edges and agents wait for it", "secret", secretName(install), "error", err)
		}
		return err == nil, nil
	})
}

func create(ctx context.Context, install *k8s.Install) error {
	ctx, cancel := context.WithTimeout(ctx, k8s.Timeout)
	defer cancel()
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	_, err := install.Core.Secrets(install.Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName(install), Labels: map[string]string{service.InstallLabel: install.Name}},
		Data:       map[string][]byte{entry: []byte(hex.EncodeToString(key))},
	}, metav1.CreateOptions{FieldManager: k8s.FieldManager})
	if err == nil {
		install.Log.Info("sidecar key created", "secret", secretName(install))
	} else if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Delete deletes the Secret, unless it can tell that the operator made it. Sidecars may depend on such a key.
func Delete(ctx context.Context, install *k8s.Install) error {
	secrets, name := install.Core.Secrets(install.Namespace), secretName(install)
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil && secret.Labels[service.InstallLabel] != install.Name:
		install.Log.Info("keeping a Secret that no controller created", "secret", name)
	case err == nil || apierrors.IsForbidden(err):
		err = secrets.Delete(ctx, name, metav1.DeleteOptions{})
	}
	// The cleanup of an install without agents may have no rights to it.
	if k8s.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("delete the Secret %s: %w", name, err)
	}
	return nil
}
