// Package certfile reads the certificates of static routes from their files, and follows those files as they change.
package certfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"gameserver.relay/relay/internal/keypair"
)

const (
	// namePrefix sets these pairs apart from a controller's.
	namePrefix = "file:"

	// readTimeout is for the few files, such as some under /proc, that claim to be regular and yet wait for data.
	readTimeout = time.Second
)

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

// read reads one byte more than the parser accepts. It never waits for a pipe's writer or for a device.
func read(path string) (keypair.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return keypair.File{}, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have just been replaced
	if err != nil {
		return keypair.File{}, describe(err)
	}
	defer f.Close()
	_ = f.SetReadDeadline(time.Now().Add(readTimeout)) // a file on a disk takes none
	data, err := io.ReadAll(io.LimitReader(f, keypair.MaxSize+1))
	return keypair.File{Name: path, Data: data}, describe(err)
}

// describe leaves out the name of the system call.
func describe(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Path, e.Err)
	}
	return err
}
