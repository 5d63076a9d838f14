// Package certfile reads the certificates of static routes from their files, and follows those files as they change.
package certfile

import (
	"errors"
	"os"

	"gameserver.relay/relay/internal/keypair"
)

// Files are the paths of a chain of certificates and of its key. They may be the same.
type Files struct{ Cert, Key string }

// Name is the name of their pair in a keypair.Store.
func (f Files) Name() string {
	if f.Key == f.Cert {
		return "file:" + f.Cert
	}
	return "file:" + f.Cert + "+" + f.Key
}

// Load reads the pair.
func (f Files) Load() (*keypair.Pair, error) {
	chain, err := os.ReadFile(f.Cert)
	key, keyErr := os.ReadFile(f.Key)
	if err := errors.Join(err, keyErr); err != nil {
		return nil, err
	}
	return keypair.Parse(chain, key)
}
