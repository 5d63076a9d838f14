package load

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"gameserver.relay/relay/bench/lab"
)

// StormCommand is the argument on which this program must call ServeStorm with the next one.
const StormCommand = "storm"

const (
	// stormSources is how many players' addresses a storm comes from.
	stormSources = 1000

	listenerFD = 3 // the first of exec.Cmd's ExtraFiles
)

type stormPlayers struct {
	targets []netip.AddrPort
	config  *tls.Config

	mu    sync.Mutex
	count Handshakes
}

// ServeStorm is the process of a RunningStorm. It answers each line of its input with a count.
func ServeStorm(description string) error {
	var storm Storm
	if err := json.Unmarshal([]byte(description), &storm); err != nil {
		return err
	}
	if storm.LowPriority {
		if err := lab.LowerPriority(); err != nil {
			return err
		}
	}
	debug.SetGCPercent(1000) // which leaves more of the CPU for handshakes
	playerConfig, serverConfig, configErr := tlsConfigs(storm.Certificate)
	listener, listenErr := net.FileListener(os.NewFile(listenerFD, "listener"))
	if err := cmp.Or(configErr, listenErr); err != nil {
		return err
	}
	if storm.Direct {
		listener = tls.NewListener(listener, serverConfig)
	}
	go echoOnceToEach(listener)

	players := &stormPlayers{targets: storm.Targets, config: playerConfig}
	for first := range storm.AtOnce {
		go func() {
			for i := first; ; i += storm.AtOnce {
				players.record(players.connect(i))
			}
		}()
	}
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		if err := json.NewEncoder(os.Stdout).Encode(players.takeCount()); err != nil {
			return err
		}
	}
	return nil
}

// echoOnceToEach ignores errors, which the players see too.
func echoOnceToEach(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var message [MessageSize]byte
			if _, err := io.ReadFull(conn, message[:]); err == nil {
				_, _ = conn.Write(message[:])
			}
		}()
	}
}

func (p *stormPlayers) connect(i int) error {
	source := netip.AddrPortFrom(lab.PlayerAddr(i%stormSources), 0)
	dialer := &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(source), Deadline: time.Now().Add(answerTimeout), KeepAlive: -1}
	conn, err := tls.DialWithDialer(dialer, "tcp", p.targets[i%len(p.targets)].String(), p.config)
	if err != nil {
		return err
	}
	defer conn.Close()
	var message [MessageSize]byte
	if err := cmp.Or(conn.SetDeadline(dialer.Deadline), whole(conn.Write(message[:]))); err != nil {
		return err
	}
	return whole(io.ReadFull(conn, message[:]))
}

func (p *stormPlayers) record(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.count.Completed++
		return
	}
	p.count.Failed++
	p.count.FirstError = cmp.Or(p.count.FirstError, err.Error())
}

func (p *stormPlayers) takeCount() (count Handshakes) {
	p.mu.Lock()
	defer p.mu.Unlock()
	count, p.count = p.count, Handshakes{}
	return count
}
