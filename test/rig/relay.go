package rig

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/test/proc"
)

// Key is a sidecar key, for an edge and its sidecars to share.
const Key = "a key that is only for the tests"

// Relay is a running process of the binary.
type Relay struct {
	t       *testing.T
	cmd     *exec.Cmd
	logFile string
	admin   string
}

// Command returns a command that runs the binary, and ends it when ctx does.
func Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Getenv(binaryVariable), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Serve runs `relay serve`, and waits until it is ready.
func Serve(t *testing.T, args ...string) *Relay {
	t.Helper()
	return Start(t, append([]string{"serve"}, args...)...).WaitReady()
}

var adminAddress = regexp.MustCompile(`admin"?[=:]"?([0-9.]+:[0-9]+)`)

// Start runs a command of the binary, and waits for its admin port. The process
// must stop cleanly when the test ends.
func Start(t *testing.T, args ...string) *Relay {
	t.Helper()
	return StartAt(t, "127.0.0.1:0", args...)
}

// StartAt is Start with the admin port on another address, as for a process on another host.
func StartAt(t *testing.T, admin string, args ...string) *Relay {
	t.Helper()
	return Launch(t, admin, args...).WaitStarted()
}

// Launch is StartAt without the wait, for a process that may never get so far.
func Launch(t *testing.T, admin string, args ...string) *Relay {
	t.Helper()
	r := &Relay{
		t:       t,
		cmd:     Command(context.Background(), append(args, "--admin", admin)...),
		logFile: filepath.Join(t.TempDir(), "log"),
	}
	log := Must(os.Create(r.logFile))(t)
	defer log.Close()
	// A test that is about draining overrides this with the flag.
	r.cmd.Stderr, r.cmd.Env = log, append(os.Environ(), "RELAY_DRAIN_TIMEOUT=0s")
	require.NoError(t, r.cmd.Start())
	t.Cleanup(func() {
		drops := r.drops()
		if r.Stop(); t.Failed() {
			t.Logf("log of relay %q:\n%s%s", args, r.Log(), drops)
		}
	})
	return r
}

// WaitStarted waits for the process to log its admin port.
func (r *Relay) WaitStarted() *Relay {
	r.t.Helper()
	Eventually(r.t, "the relay to start", func() bool {
		log := r.Log()
		require.NotRegexp(r.t, `(?m)^relay: `, log)
		if match := adminAddress.FindStringSubmatch(log); match != nil {
			r.admin = match[1]
		}
		return r.admin != ""
	})
	return r
}

var readyLine = regexp.MustCompile(`msg"?[=:]"?ready\b`)

// WaitReady waits for /readyz. For an edge it also waits until the log has all the lines of the start.
func (r *Relay) WaitReady() *Relay {
	r.t.Helper()
	Eventually(r.t, "readiness", func() bool { status, _ := r.Get("/readyz"); return status == http.StatusOK })
	if slices.Contains(r.cmd.Args, "serve") {
		Eventually(r.t, "readiness to be logged", func() bool { return readyLine.MatchString(r.Log()) })
	}
	return r
}

// Stop ends the process as Kubernetes would.
func (r *Relay) Stop() {
	if r.cmd.ProcessState == nil {
		r.Signal(syscall.SIGCONT)
		r.Signal(syscall.SIGTERM)
		assert.NoError(r.t, r.Wait(), "the relay's exit")
	}
}

// Wait waits for the process to end by itself, and returns what its exit says.
func (r *Relay) Wait() error {
	defer time.AfterFunc(Patience, func() { _ = r.cmd.Process.Signal(syscall.SIGQUIT) }).Stop() // which leaves its stacks in the log
	return r.cmd.Wait()
}

// Kill ends the process as a crash would.
func (r *Relay) Kill() {
	r.Signal(syscall.SIGKILL)
	_ = r.cmd.Wait()
}

// Signal sends a signal to the process.
func (r *Relay) Signal(s syscall.Signal) { assert.NoError(r.t, r.cmd.Process.Signal(s)) }

// Paused runs f while the process is stopped, so all that f sends is waiting at once.
func (r *Relay) Paused(f func()) {
	r.Signal(syscall.SIGSTOP)
	defer r.Signal(syscall.SIGCONT)
	var info unix.Siginfo
	require.NoError(r.t, unix.Waitid(unix.P_PID, r.cmd.Process.Pid, &info, unix.WSTOPPED, nil))
	f()
}

// LimitDescriptors sets the process's limit, to 1,024 at most.
func (r *Relay) LimitDescriptors(n uint64) {
	require.NoError(r.t, unix.Prlimit(r.cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: n, Max: 1024}, nil))
}

// PID is the process's ID.
func (r *Relay) PID() int { return r.cmd.Process.Pid }

// Usage is what the process is using.
func (r *Relay) Usage() proc.Usage { return Must(proc.Read(r.cmd.Process.Pid))(r.t) }

// Log is what the process has logged. Lines are written in order, but some time after their events, so use WaitLog for the last one.
func (r *Relay) Log() string { return string(Must(os.ReadFile(r.logFile))(r.t)) }

// WaitLog waits for text to be logged.
func (r *Relay) WaitLog(text string) {
	r.t.Helper()
	Eventually(r.t, "the log to say "+text, func() bool { return strings.Contains(r.Log(), text) })
}
