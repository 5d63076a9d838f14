// Package ticketkey keeps an install's ticket keys in a Secret, and derives each namespace's from them.
//
// No edge and no matchmaker is given the Secret's own keys. So a namespace's key is of no use in another.
package ticketkey

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gameserver.relay/relay/internal/controller/k8s"
	"gameserver.relay/relay/internal/controller/service"
	"gameserver.relay/relay/internal/wire/encap"
)

const (
	// entry has a key on each line.
	entry   = "keys"
	keySize = 32
)

// SecretName returns the name of the Secret with an install's master keys.
func SecretName(install string) string { return install + "-ticket-key" }

// Master is an install's keys, in the order of their lines.
type Master []encap.Key

// For returns a namespace's keys, one on each line.
func (m Master) For(namespace string) string {
	lines := make([]string, len(m))
	for i, key := range m {
		lines[i] = string(key.For(namespace))
	}
	return strings.Join(lines, "\n")
}

func parse(secret *corev1.Secret) (Master, error) {
	keys, err := encap.ParseKeys(string(secret.Data[entry]))
	if err != nil {
		return nil, fmt.Errorf("the entry %q of the Secret %s: %w", entry, secret.Name, err)
	}
	return keys, nil
}

func newKey() encap.Key {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	return encap.Key(hex.EncodeToString(key))
}

// Read gets an install's keys from the API server.
func Read(ctx context.Context, install *k8s.Install) (Master, error) {
	name := SecretName(install.Name)
	secret, err := install.Core.Secrets(install.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no Secret %s, which the controller creates once a pool has tickets", install.Namespace, name)
	} else if err != nil {
		return nil, err
	}
	return parse(secret)
}

func create(ctx context.Context, install *k8s.Install) (*corev1.Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, k8s.Timeout)
	defer cancel()
	return install.Core.Secrets(install.Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: SecretName(install.Name), Labels: map[string]string{service.InstallLabel: install.Name}},
		Data:       map[string][]byte{entry: []byte(newKey() + "\n")},
	}, metav1.CreateOptions{FieldManager: k8s.FieldManager})
}

// Delete deletes the Secret, unless the operator made it.
func Delete(ctx context.Context, install *k8s.Install) error {
	secrets, name := install.Core.Secrets(install.Namespace), SecretName(install.Name)
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err == nil && secret.Labels[service.InstallLabel] != install.Name {
		install.Log.Info("keeping a Secret that no controller created", "secret", name)
	} else if err == nil {
		err = secrets.Delete(ctx, name, metav1.DeleteOptions{})
	}
	// The cleanup of an install without tickets has no rights to it.
	if k8s.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("delete the Secret %s: %w", name, err)
	}
	return nil
}
