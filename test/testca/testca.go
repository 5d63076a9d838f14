// Package testca issues certificates for tests and benchmarks. It panics on errors, which only a lack of randomness can cause.
package testca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// CA is a certificate authority.
type CA struct{ Certificate }

// Certificate is a certificate and its key.
type Certificate struct {
	Leaf            *x509.Certificate
	Key             crypto.Signer
	CertPEM, KeyPEM []byte // the key is in PKCS #8
}

// Request describes a certificate. By default it has a P-256 key, and is valid from an hour ago for a day.
type Request struct {
	Hosts               []string // DNS names or IP addresses
	Key                 crypto.Signer
	NotBefore, NotAfter time.Time
}

// New returns a root CA.
func New() *CA { return &CA{issue(nil, Request{}, true)} }

// Intermediate returns a CA that ca has signed.
func (ca *CA) Intermediate() *CA { return &CA{issue(ca, Request{}, true)} }

// Issue returns a certificate for hosts.
func (ca *CA) Issue(hosts ...string) Certificate { return ca.IssueFor(Request{Hosts: hosts}) }

// IssueFor is Issue with more choices.
func (ca *CA) IssueFor(r Request) Certificate { return issue(ca, r, false) }

// Client returns the settings of a client that trusts only ca.
func (ca *CA) Client(serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

// TLS is the certificate for crypto/tls.
func (c Certificate) TLS() tls.Certificate {
	return tls.Certificate{Certificate: [][]byte{c.Leaf.Raw}, PrivateKey: c.Key, Leaf: c.Leaf}
}

// Write saves the certificate and its key.
func (c Certificate) Write(certFile, keyFile string) error {
	return errors.Join(os.WriteFile(certFile, c.CertPEM, 0o600), os.WriteFile(keyFile, c.KeyPEM, 0o600))
}

func issue(issuer *CA, r Request, isCA bool) Certificate {
	if r.Key == nil {
		r.Key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	if r.NotAfter.IsZero() {
		r.NotAfter = time.Now().Add(24 * time.Hour)
	}
	if r.NotBefore.IsZero() {
		r.NotBefore = r.NotAfter.Add(-25 * time.Hour)
		if anHourAgo := time.Now().Add(-time.Hour); r.NotBefore.After(anHourAgo) {
			r.NotBefore = anHourAgo
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test " + rand.Text()[:8]}, NotBefore: r.NotBefore, NotAfter: r.NotAfter,
		BasicConstraintsValid: true, IsCA: isCA, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if isCA {
		template.KeyUsage = x509.KeyUsageCertSign
	}
	for _, host := range r.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	parent, signer := template, r.Key
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.Key
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent, r.Key.Public(), signer))
	return Certificate{
		Leaf: must(x509.ParseCertificate(der)), Key: r.Key,
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(r.Key))}),
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
