package sessionlog

import (
	"bytes"
	"io"
	"os"
	"syscall"
)

const (
	ownerOnly  os.FileMode = 0o600
	otherUsers os.FileMode = 0o007
)

var newline = []byte{'\n'}

// output is where the lines go. In a take-over, another process appends to it too.
type output struct {
	io.Writer
	file    *os.File // nil for standard output
	midLine bool     // it ends with a part of a line
}

func openOutput(o *Options) (*output, error) {
	if o.Path == "-" {
		return &output{Writer: o.Stdout}, nil
	}
	// Without O_NONBLOCK, opening a named pipe would wait for a reader.
	file, err := os.OpenFile(o.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, ownerOnly)
	if err != nil {
		return nil, err
	}
	out := &output{Writer: file, file: file}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		out.midLine = endsMidLine(o.Path, info.Size())
		// Its group is left alone, since that is how an operator lets a log collector in.
		if mode := info.Mode().Perm(); mode&otherUsers != 0 {
			if err := file.Chmod(mode &^ otherUsers); err != nil {
				o.Log.Warn("other users have access to the session log", "error", err)
			}
		}
	}
	return out, nil
}

// endsMidLine is true of a file that a power cut has left so.
func endsMidLine(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}

// write appends whole lines, and returns how many of them are there.
func (o *output) write(lines []byte) (int, error) {
	if o.midLine {
		if _, err := o.Write(newline); err != nil {
			return 0, err
		}
	}
	n, err := o.Write(lines)
	written, fragment := bytes.Count(lines[:n], newline), n-(bytes.LastIndexByte(lines[:n], '\n')+1)
	if o.midLine = fragment > 0 && !o.takeBack(fragment); o.midLine && lines[n] == '\n' {
		written++ // the next write completes it
	}
	return written, err
}

// takeBack removes the last n bytes that were written, unless another process has appended since.
func (o *output) takeBack(n int) bool {
	if o.file == nil {
		return false
	}
	end, err := o.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return false
	}
	info, err := o.file.Stat()
	return err == nil && info.Size() == end && o.file.Truncate(end-int64(n)) == nil
}

func (o *output) close() {
	if o.file != nil {
		_ = o.file.Close() // nothing could be done about an error
	}
}
