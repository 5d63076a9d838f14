package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// nginxStream is where Debian keeps the stream module. Other builds have it linked in.
const nginxStream = "/usr/lib/nginx/modules/ngx_stream_module.so"

// nginx has one worker for its one CPU, every descriptor there is, the socket
// buffers that the relay asks for, no access log, and a literal proxy_pass for
// each port, so that it evaluates no variable.
func nginx() contestant {
	version, err := exec.Command("nginx", "-v").CombinedOutput()
	return contestant{
		name:    "nginx",
		version: strings.TrimSpace(strings.TrimPrefix(string(version), "nginx version: nginx/")),
		missing: err,
		config:  nginxConfig,
		command: func(configFile, dir string) *exec.Cmd {
			return exec.Command("nginx", "-p", dir, "-e", "stderr", "-c", configFile)
		},
	}
}

func nginxConfig(p plan, dir string) string {
	var b strings.Builder
	if _, err := os.Stat(nginxStream); err == nil {
		fmt.Fprintf(&b, "load_module %s;\n", nginxStream)
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	descriptors := min(limit.Max, 250_000)
	// Without a master process it needn't change user, which a user namespace forbids.
	fmt.Fprintf(&b, `daemon off;
master_process off;
pid %s/nginx.pid;
error_log stderr crit;
worker_rlimit_nofile %d;
events { use epoll; worker_connections %[2]d; multi_accept on; accept_mutex off; }
stream {
  access_log off;
  proxy_timeout %s;
`, dir, descriptors, idleTimeout)
	for i := range p.servers {
		fmt.Fprintf(&b, "  server { listen %d udp rcvbuf=4m sndbuf=4m; proxy_pass %s; }\n", publicAddr(i).Port(), serverAddr(i))
		if p.tcp {
			fmt.Fprintf(&b, "  server { listen %d; proxy_pass %s; }\n", publicAddr(i).Port(), serverAddr(i))
		}
	}
	return b.String() + "}\n"
}
