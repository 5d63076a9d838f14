// Package certs supplies the mutual TLS between a controller and its edges.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// The files of a folder, and the keys of a Secret. cert-manager uses the same.
const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	caFile   = "ca.crt"
)

// Identity is a certificate, and the authorities that its peers must have theirs from.
type Identity struct {
	certificate tls.Certificate
	roots       *x509.CertPool
}

// Source returns the identity to use now. It is asked at each handshake.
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
