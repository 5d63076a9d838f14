package blackbox

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gameserver.relay/relay/test/netns"
	"gameserver.relay/relay/test/rig"
)

var (
	publicPaths = []string{"/livez", "/readyz", "/live", "/ready", "/metrics"}
	statusPaths = []string{"/status", "/routes", "/config", "/offload", "/latency"}
	secretPaths = []string{"/sessions?server=x", "/tunnels?player=192.0.2.1", "/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/trace?seconds=0.01"}
)

func adminRequest(host, path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n"
}

func adminAnswer(t *testing.T, conn *rig.TCP) int {
	t.Helper()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(rig.Patience)))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	defer func() { _ = conn.Close() }()
	return response.StatusCode
}

// adminClient is one kind of client of an admin port.
type adminClient struct {
	name, host string
	dial       func() *rig.TCP
}

// expectStatuses requires that the client can read the public paths, and gets the given answers for the others.
// absent are those that the process doesn't have.
func (c adminClient) expectStatuses(t *testing.T, status, secret int, absent ...string) {
	t.Helper()
	for i, paths := range [][]string{publicPaths, statusPaths, secretPaths} {
		for _, path := range paths {
			conn := c.dial()
			conn.Send(adminRequest(c.host, path))
			want := []int{http.StatusOK, status, secret}[i]
			if slices.Contains(absent, path) {
				want = http.StatusNotFound
			}
			assert.Equal(t, want, adminAnswer(t, conn), "%s, %s", c.name, path)
		}
	}
}

func (bed *testbed) adminClient(name, addr string) adminClient {
	return adminClient{name, "localhost", func() (conn *rig.TCP) {
		bed.on(bed.pods, func() { conn = rig.Dial(bed.t, addr) })
		return conn
	}}
}

// serveAdminAnywhere starts an edge whose admin port is 8000 on every address, as the user
// and in the namespaces that attr gives.
func serveAdminAnywhere(t *testing.T, attr syscall.SysProcAttr, args ...string) *exec.Cmd {
	t.Helper()
	cmd := rig.Command(t.Context(), append([]string{"serve", "--forward", gameRoute, "--admin", ":8000"}, args...)...)
	// Another user may not be able to reach the binary by its path.
	binary := rig.Must(os.Open(cmd.Path))(t)
	defer binary.Close()
	attr.Pdeathsig = syscall.SIGKILL
	cmd.Path, cmd.ExtraFiles, cmd.SysProcAttr, cmd.Dir = "/proc/self/fd/3", []*os.File{binary}, &attr, "/"
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func waitForAdmin(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "readiness", func() bool {
		response, err := http.Get("http://127.0.0.1:8000/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func TestOtherHostsGetOnlyProbesAndMetrics(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		serveAdminAnywhere(t, syscall.SysProcAttr{}, "--forward", "tcp/20001=127.0.0.1:8000")
		waitForAdmin(t)
		local := func(from, to string) func() *rig.TCP { return func() *rig.TCP { return rig.DialFrom(t, from, to) } }
		for _, c := range []adminClient{
			bed.adminClient("another pod", "198.18.1.1:8000"),
			bed.adminClient("another pod, by IPv6", "[fd00:1::1]:8000"),
			bed.adminClient("a player on a route to the admin port", "198.18.1.1:20001"),
			{"a mesh's proxy", "localhost", local("127.0.0.6:0", "198.18.0.1:8000")},
			{"a web page", "page.example", local("127.0.0.1:0", "127.0.0.1:8000")},
		} {
			c.expectStatuses(t, http.StatusForbidden, http.StatusForbidden)
		}
		adminClient{"a port-forward", "localhost:8000", local("127.0.0.1:0", "127.0.0.1:8000")}.expectStatuses(t, http.StatusOK, http.StatusOK)
		adminClient{"a port-forward, by IPv6", "[::1]:8000", local("[::1]:0", "[::1]:8000")}.expectStatuses(t, http.StatusOK, http.StatusOK)

		sidecar := bed.startSidecar().WaitReady()
		adminClient{"a sidecar's neighbour", "localhost", func() *rig.TCP { return rig.Dial(t, sidecar.Admin()) }}.
			expectStatuses(t, http.StatusForbidden, http.StatusForbidden, "/latency", "/tunnels?player=192.0.2.1")
	})
}

func TestAdminAllowOpensTheStatusToANetwork(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		serveAdminAnywhere(t, syscall.SysProcAttr{}, "--admin-allow", "198.18.1.0/24")
		waitForAdmin(t)
		bed.adminClient("an allowed host", "198.18.1.1:8000").expectStatuses(t, http.StatusOK, http.StatusForbidden)
		bed.adminClient("another host", "[fd00:1::1]:8000").expectStatuses(t, http.StatusForbidden, http.StatusForbidden)
	})
}

func TestMetricsNameNoServerOrPlayer(t *testing.T) {
	inTestbed(t, false, func(t *testing.T, bed *testbed) {
		relay := bed.serveFile([]string{"{name: arena, protocol: udp, listen: 20000, to: '" + game + "', deny: [192.0.2.7]}"})
		bed.player().RoundTrip(edgeAddr, bed.server(game), "hello")
		_, page := relay.Get("/metrics")
		assert.NotRegexp(t, `arena|"20000"|198\.18\.|192\.0\.2\.7`, page)
	})
}

// localUser calls over loopback from sockets that belong to uid.
func localUser(t *testing.T, uid int, addr string) adminClient {
	return adminClient{fmt.Sprint("user ", uid, " at ", addr), "localhost", func() *rig.TCP {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		require.NoError(t, unix.Setfsuid(uid))
		defer func() { require.NoError(t, unix.Setfsuid(0)) }()
		return rig.Dial(t, addr)
	}}
}

func isolateAsRoot(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 {
		rig.Lack(t, "root")
	}
	return rig.Isolate(t)
}

func TestOnlyRootAndTheRelaysUserReadOverLoopback(t *testing.T) {
	if !isolateAsRoot(t) {
		return
	}
	serveAdminAnywhere(t, syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65532, Gid: 65532}})
	waitForAdmin(t)
	for _, addr := range []string{"127.0.0.1:8000", "[::1]:8000"} {
		localUser(t, 0, addr).expectStatuses(t, http.StatusOK, http.StatusOK)
		localUser(t, 1000, addr).expectStatuses(t, http.StatusForbidden, http.StatusForbidden)
		localUser(t, 65534, addr).expectStatuses(t, http.StatusForbidden, http.StatusForbidden)
	}
	status := rig.Command(t.Context(), "status", "--admin", "127.0.0.1:8000", "--interval", "100ms")
	binary := rig.Must(os.Open(status.Path))(t)
	defer binary.Close()
	status.Path, status.ExtraFiles, status.Dir = "/proc/self/fd/3", []*os.File{binary}, "/"
	status.SysProcAttr.Credential = &syscall.Credential{Uid: 65532, Gid: 65532}
	out, err := status.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "udp/20000")
}

func TestAPodOfTheSameUserIsRefusedOnTheHostNetwork(t *testing.T) {
	if !isolateAsRoot(t) {
		return
	}
	relay := serveAdminAnywhere(t, syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65532, Gid: 65532}, Cloneflags: unix.CLONE_NEWPID})
	waitForAdmin(t)
	localUser(t, 0, "127.0.0.1:8000").expectStatuses(t, http.StatusOK, http.StatusOK)

	status := func(enter ...string) string {
		binary := rig.Must(os.Open(rig.Command(t.Context()).Path))(t)
		defer binary.Close()
		cmd := exec.Command(rig.Need(t, "nsenter"), append(enter, "--setuid=65532", "--setgid=65532", "--target", strconv.Itoa(relay.Process.Pid),
			"/proc/self/fd/3", "status", "--admin", "127.0.0.1:8000", "--interval", "100ms")...)
		cmd.ExtraFiles, cmd.Dir = []*os.File{binary}, "/"
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	assert.NotContains(t, status("--net"), "udp/20000", "another pod")
	assert.Contains(t, status("--net", "--pid"), "udp/20000", "kubectl exec")
}

func TestAPortForwardReachesAPodWithAUserNamespace(t *testing.T) {
	if !isolateAsRoot(t) {
		return
	}
	ids := []syscall.SysProcIDMap{{HostID: 100000, Size: 65536}}
	pod := syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, Credential: &syscall.Credential{NoSetGroups: true}}
	serveAdminAnywhere(t, pod)
	waitForAdmin(t)
	localUser(t, 1000, "127.0.0.1:8000").expectStatuses(t, http.StatusForbidden, http.StatusForbidden) // on the host's network

	pod.Cloneflags |= unix.CLONE_NEWNET
	network := filepath.Join("/proc", strconv.Itoa(serveAdminAnywhere(t, pod).Process.Pid), "ns/net")
	run(t, "nsenter", "--net="+network, "ip", "link", "set", "lo", "up")
	rig.Eventually(t, "the status", func() bool {
		out, _ := exec.Command("nsenter", "--net="+network, rig.Command(t.Context()).Path, "status", "--admin", "127.0.0.1:8000", "--interval", "100ms").Output()
		return strings.Contains(string(out), "udp/20000")
	})
}

func TestAHealthCheckMayStartWithAProxyHeader(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	relay := rig.Serve(t, "--forward", udpRoute, "--accept-proxy-from", "127.0.0.1")
	local := net.TCPAddrFromAddrPort(loopback(1234))
	padded := proxyproto.HeaderProxyFromAddrs(2, local, local)
	require.NoError(t, padded.SetTLVs([]proxyproto.TLV{{Type: proxyproto.PP2_TYPE_NOOP, Value: make([]byte, 5000)}}))
	for name, header := range map[string]*proxyproto.Header{
		"version 1": proxyproto.HeaderProxyFromAddrs(1, local, local),
		"version 2": padded,
		"UNKNOWN":   proxyproto.HeaderProxyFromAddrs(1, nil, nil),
		"LOCAL":     proxyproto.HeaderProxyFromAddrs(2, nil, nil),
	} {
		text := string(rig.Must(header.Format())(t))
		adminClient{name, "localhost", func() *rig.TCP {
			conn := rig.Dial(t, relay.Admin())
			conn.Send(text[:3])
			conn.Send(text[3:])
			return conn
		}}.expectStatuses(t, http.StatusForbidden, http.StatusForbidden)

		untrusted := rig.DialFrom(t, "127.0.0.2:0", relay.Admin())
		untrusted.Send(text + adminRequest("localhost", "/livez"))
		assert.Equal(t, http.StatusBadRequest, adminAnswer(t, untrusted), name)
	}
	plain := adminClient{"no header", "localhost", func() *rig.TCP { return rig.Dial(t, relay.Admin()) }}
	plain.expectStatuses(t, http.StatusOK, http.StatusOK)
}

// A request must arrive within 5 seconds. So a probe that was begun before the
// other connections, and ended after a probe from their address, shows that nobody's timeout was waited for.
func TestNoClientDelaysAProbe(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	for _, buffer := range []string{"ipv4/tcp_rmem", "ipv4/tcp_wmem"} { // so that an answer has to wait for its reader
		require.NoError(t, netns.Sysctl(buffer, "4096 4096 4096"))
	}
	relay := rig.Serve(t, "--forward", "udp/20000-20999=127.0.0.1:7000-7999", "--accept-proxy-from", "127.0.0.1")
	idle := relay.Usage().Descriptors
	for name, first := range map[string]string{
		"idle":             "",
		"dripping":         "GET /liv",
		"half a header":    "PROXY TCP4 ",
		"a missing body":   "GET /livez HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n",
		"a body elsewhere": "OPTIONS * HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n",
		"a slow reader":    adminRequest("localhost", "/routes"),
		"many scrapes":     adminRequest("localhost", "/metrics"),
		"a slow profiler":  adminRequest("localhost", "/debug/pprof/heap?seconds=25"),
	} {
		t.Run(name, func(t *testing.T) {
			// A probe from another address keeps its place, however slowly it asks.
			slow := rig.DialFrom(t, "127.0.0.2:0", relay.Admin())
			slow.Send("GET /readyz HTTP/1.1\r\n")
			for range 200 {
				rig.Dial(t, relay.Admin()).Send(first)
			}
			probe := rig.Dial(t, relay.Admin())
			probe.Send(adminRequest("localhost", "/livez"))
			assert.Equal(t, http.StatusOK, adminAnswer(t, probe))
			slow.Send("Host: localhost\r\n\r\n")
			assert.Equal(t, http.StatusOK, adminAnswer(t, slow))
			assert.LessOrEqual(t, relay.Usage().Descriptors, idle+40)
		})
	}
}
