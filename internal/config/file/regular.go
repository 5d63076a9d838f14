package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// readTimeout is for the few files, such as some under /proc, that claim to be regular and yet wait for data.
const readTimeout = time.Second

// ReadRegular returns the first bytes of a file, up to a limit. It never waits for a pipe's writer or for a device.
func ReadRegular(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have just been replaced
	if err != nil {
		return nil, withoutOperation(err)
	}
	defer f.Close()
	_ = f.SetReadDeadline(time.Now().Add(readTimeout)) // a file on a disk takes none
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, withoutOperation(err)
}

// withoutOperation leaves out the name of the system call.
func withoutOperation(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Path, e.Err)
	}
	return err
}
