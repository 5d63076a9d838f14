// Package certfile reads the certificates of static routes from their files, and follows those files as they change.
package certfile

import (
	"fmt"
	"time"

	"gameserver.relay/relay/internal/config/file"
	"gameserver.relay/relay/internal/keypair"
)

// namePrefix sets these pairs apart from a controller's.
const namePrefix = "file:"

// Files are the paths of a chain of certificates and of its key. They may be the same.
type Files struct{ Cert, Key string }

// Name is the name of their pair in a keypair.Store.
func (f Files) Name() string {
	if f.Key == f.Cert {
		return namePrefix + f.Cert
	}
	return namePrefix + f.Cert + "+" + f.Key
}

// Load reads the pair, which must be valid at that time. An error names the file that is at fault.
func (f Files) Load(now time.Time) (*keypair.Pair, error) {
	chain, err := read(f.Cert)
	key := chain
	if err == nil && f.Key != f.Cert {
		key, err = read(f.Key)
	}
	if err != nil {
		return nil, err
	}
	pair, err := keypair.ParseFiles(chain, key)
	if err != nil {
		return nil, err
	}
	if err := pair.CheckDates(now); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Cert, err)
	}
	return pair, nil
}

// read reads one byte more than the parser accepts.
func read(path string) (keypair.File, error) {
	data, err := file.ReadRegular(path, keypair.MaxSize+1)
	return keypair.File{Name: path, Data: data}, err
}
