// Package certs issues, renews and loads the certificates for mutual TLS between controllers and their edges and agents.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// The names of the files in a directory, and of the keys in a Secret. They are cert-manager's too.
const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	caFile   = "ca.crt"
)

// Identity is a certificate with its key, and the CAs that a peer's certificate must chain to.
type Identity struct {
	certificate tls.Certificate
	roots       *x509.CertPool
}

// Source returns the identity to use now. It is called for each handshake.
type Source func() (*Identity, error)

func parseIdentity(cert, key, ca []byte) (*Identity, error) {
	certificate, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New(caFile + " holds no certificate")
	}
	return &Identity{certificate, roots}, nil
}

// Server returns the configuration of a server that admits only clients with a certificate.
func (s Source) Server() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		id, err := s()
		if err != nil {
			return nil, err
		}
		return &tls.Config{
			MinVersion:             tls.VersionTLS12, // Envoy's clients go no higher by default
			Certificates:           []tls.Certificate{id.certificate},
			ClientCAs:              id.roots,
			ClientAuth:             tls.RequireAndVerifyClientCert,
			SessionTicketsDisabled: true,
		}, nil
	}}
}

// Client returns the configuration of one connection to host.
func (s Source) Client(host string) (*tls.Config, error) {
	id, err := s()
	if err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{id.certificate}, RootCAs: id.roots, ServerName: host}, nil
}
