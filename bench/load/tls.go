package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"gameserver.relay/relay/bench/lab"
)

// tlsConfigs returns the settings of a player, and of a server that has the certificate in the file.
func tlsConfigs(file string) (player, server *tls.Config, err error) {
	certificate, err := tls.LoadX509KeyPair(file, file)
	if err != nil {
		return nil, nil, err
	}
	// Trusting the certificate itself spares the generator the check of its issuer's signature.
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	player = &tls.Config{
		RootCAs: roots, ServerName: lab.TLSHost, MinVersion: tls.VersionTLS13,
		CurvePreferences:   []tls.CurveID{tls.X25519}, // since OpenSSL before 3.5 lacks ML-KEM
		ClientSessionCache: discardTickets{}, VerifyConnection: requireSameCipher,
	}
	return player, &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

// requireSameCipher fails a run that couldn't be compared. A client of crypto/tls can't narrow its offer in TLS 1.3.
func requireSameCipher(state tls.ConnectionState) error {
	if state.CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
		return fmt.Errorf("it chose %s, and not TLS_AES_128_GCM_SHA256", tls.CipherSuiteName(state.CipherSuite))
	}
	return nil
}

// discardTickets asks for session tickets as a browser does, and never resumes.
// With no cache at all, OpenSSL would still make tickets, and crypto/tls wouldn't.
type discardTickets struct{}

func (discardTickets) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (discardTickets) Put(string, *tls.ClientSessionState)        {}

// UseTLS has the players of Hold speak TLS to a contestant that has the certificate in the file.
func (s *Streams) UseTLS(file string) (err error) {
	s.tls, _, err = tlsConfigs(file)
	return err
}

// spinningConn is a socket for crypto/tls that spins where it would block.
type spinningConn struct {
	net.Conn // nil, since a tls.Conn that is never closed only reads and writes
	fd       int
}

func (c spinningConn) Read(b []byte) (n int, err error) {
	if err := await(func() error { n, err = unix.Read(c.fd, b); return err }); err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (c spinningConn) Write(b []byte) (n int, err error) {
	if err := await(func() error { n, err = unix.Write(c.fd, b); return err }); err != nil {
		return 0, err
	}
	if n < len(b) {
		return n, errors.New("the socket took only a part of a record")
	}
	return n, nil
}
