package load

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/bench/lab"
)

// Storm describes TLS connections that each make a full handshake and carry one echo.
type Storm struct {
	Targets     []netip.AddrPort
	AtOnce      int
	Certificate string // the file
	Direct      bool   // the targets are the servers, which end TLS themselves
	LowPriority bool
}

// Handshakes counts a storm's connections.
type Handshakes struct {
	Completed, Failed int
	FirstError        string
}

// RunningStorm is a process on the generator's CPU. It is apart from the generator so that it can
// have a lower priority, and so that its garbage collections stop no packet.
type RunningStorm struct {
	cmd      *exec.Cmd
	requests io.Writer
	answers  *json.Decoder
}

// StartStorm starts the storm's players, and servers for them.
func StartStorm(l *lab.Lab, storm Storm) (*RunningStorm, error) {
	s, err := NewStreams(l, nil)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	fd, err := unix.FcntlInt(uintptr(s.listener), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	listener := os.NewFile(uintptr(fd), "listener")
	defer listener.Close()

	description, jsonErr := json.Marshal(storm)
	cmd := exec.Command("/proc/self/exe", StormCommand, string(description))
	cmd.ExtraFiles, cmd.Stderr = []*os.File{listener}, os.Stderr
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := cmp.Or(jsonErr, inErr, outErr); err != nil {
		return nil, err
	}
	if err := l.Players.Do(func() error { return l.StartBesideGenerator(cmd) }); err != nil {
		return nil, err
	}
	r := &RunningStorm{cmd, requests, json.NewDecoder(answers)}
	if _, err := r.Count(); err != nil { // which it answers once it has started
		r.Stop()
		return nil, err
	}
	return r, nil
}

// Count returns the connections that have ended since it was last called.
func (r *RunningStorm) Count() (h Handshakes, err error) {
	_, err = r.requests.Write([]byte{'\n'})
	if err = cmp.Or(err, r.answers.Decode(&h)); err != nil {
		return h, fmt.Errorf("ask the storm for its count: %w", err)
	}
	return h, nil
}

// Stop ends the process.
func (r *RunningStorm) Stop() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() }

// Err is nil if there were connections, and none failed.
func (h Handshakes) Err() error {
	switch {
	case h.Failed > 0:
		return fmt.Errorf("%d of %d connections failed, the first with: %s", h.Failed, h.Failed+h.Completed, h.FirstError)
	case h.Completed == 0:
		return errors.New("no handshake was completed")
	}
	return nil
}
