// Package teeworlds is a master server for Teeworlds 0.7, for tests. Like the real one, it lists
// a game server at the address that its heartbeat came from, and only if that address answers
// a packet from a port that the server has never sent to.
package teeworlds

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Port is where servers and clients look for a master. The firewall check comes from the next one.
const Port = 8283

// Server is an entry of the list.
type Server struct {
	Address     netip.AddrPort // the source of its heartbeat
	ClaimedPort uint16         // the port that the heartbeat named
}

// Master is safe for concurrent use. Its entries never expire.
type Master struct {
	main, checker *net.UDPConn
	token         token
	serving       sync.WaitGroup

	mu       sync.Mutex
	checking map[netip.AddrPort]Server
	listed   []Server
	passed   int
}

// StartMaster opens its sockets in the calling thread's network namespace.
func StartMaster(address netip.Addr) (*Master, error) {
	main, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, Port)))
	if err != nil {
		return nil, err
	}
	checker, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, Port+1)))
	if err != nil {
		return nil, errors.Join(err, main.Close())
	}
	m := &Master{main: main, checker: checker, token: rand.N(noToken), checking: map[netip.AddrPort]Server{}}
	m.serving.Go(func() { m.serve(main, m.answer) })
	m.serving.Go(func() { m.serve(checker, m.finishCheck) })
	return m, nil
}

// Close stops the master.
func (m *Master) Close() error {
	defer m.serving.Wait()
	return errors.Join(m.main.Close(), m.checker.Close())
}

// Servers returns those that have passed the firewall check.
func (m *Master) Servers() []Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.listed)
}

// Passed counts the firewall checks that have succeeded. Each heartbeat starts one.
func (m *Master) Passed() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.passed
}

// serve gives out the master's token, and handles the messages that carry it, until the socket is closed.
func (m *Master) serve(socket *net.UDPConn, handle func(netip.AddrPort, packet)) {
	for buffer := make([]byte, 1500); ; {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		switch p, ok := parse(buffer[:n]); {
		case ok && p.name == "" && p.receiver == noToken:
			m.send(socket, from, p.sender, "", nil)
		case ok && p.receiver == m.token:
			m.mu.Lock()
			handle(from, p)
			m.mu.Unlock()
		}
	}
}

func (m *Master) answer(from netip.AddrPort, p packet) {
	switch {
	case p.name == heartbeat && len(p.body) == 2:
		m.checking[from] = Server{from, binary.BigEndian.Uint16(p.body)}
		m.send(m.checker, from, p.sender, firewallCheck, nil)
	case p.name == countRequest:
		m.send(m.main, from, p.sender, countReply, binary.BigEndian.AppendUint16(nil, uint16(len(m.listed))))
	case p.name == listRequest:
		var list []byte
		for _, server := range m.listed {
			ip := server.Address.Addr().As16()
			list = binary.BigEndian.AppendUint16(append(list, ip[:]...), server.Address.Port())
		}
		m.send(m.main, from, p.sender, listReply, list)
	}
}

func (m *Master) finishCheck(from netip.AddrPort, p packet) {
	server, ok := m.checking[from]
	if !ok || p.name != firewallResponse {
		return
	}
	delete(m.checking, from)
	m.passed++
	if !slices.Contains(m.listed, server) {
		m.listed = append(m.listed, server)
	}
	m.send(m.main, from, p.sender, firewallOK, nil)
}

func (m *Master) send(socket *net.UDPConn, to netip.AddrPort, receiver token, name string, body []byte) {
	_, _ = socket.WriteToUDPAddrPort(packet{receiver, m.token, name, body}.marshal(), to) // the peer asks again
}
