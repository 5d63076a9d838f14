package contestant

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gameserver.relay/relay/bench/lab"
)

// withSidecar is the relay and a sidecar among the servers. The two share one CPU.
func withSidecar(name, binary string) Contestant {
	c := relay(name, binary)
	c.Can = func(p Plan) bool { return p.Sidecar }
	c.Start = func(l *lab.Lab, p Plan) (*Running, error) {
		key, err := writeKey(l)
		if err != nil {
			return nil, err
		}
		sidecar := exec.Command(binary, "sidecar", "--key-file", key, "--log-level", "error")
		sidecar.Stderr = os.Stderr
		if err := l.Servers.Do(func() error { return l.Start(sidecar) }); err != nil {
			return nil, err
		}
		stop := func() { _, _ = sidecar.Process.Signal(os.Interrupt), sidecar.Wait() }
		listening := waitFor(func() bool {
			sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/udp6", sidecar.Process.Pid))
			return strings.Contains(string(sockets), fmt.Sprintf(":%04X ", 9359))
		})
		r, err := launch(l, p, p.routesWith("sidecar: true"), binary, "serve", "--config", configFile(l), "--sidecar-key-file", key)
		if err != nil || !listening {
			stop()
			return nil, cmp.Or(err, os.ErrDeadlineExceeded)
		}
		stopEdge := r.Stop
		r.second, r.Stop = sidecar.Process, func() { stopEdge(); stop() }
		return r, nil
	}
	return c
}

func writeKey(l *lab.Lab) (path string, err error) {
	path = filepath.Join(l.Dir, "key")
	return path, os.WriteFile(path, []byte(strings.Repeat("bench", 8)), 0o600)
}
