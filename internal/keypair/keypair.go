// Package keypair reads the certificates with which edges end TLS, and holds an edge's by name.
//
// A route has only the names of its certificates. So a renewal changes no route, and
// nothing that shows or saves a route can reveal a key.
package keypair

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"
)

// clockSkew is how far ahead of ours the clock of a certificate's issuer may be.
const clockSkew = 5 * time.Minute

// Pair is a chain of certificates and its private key. It never changes.
type Pair struct {
	certificate *tls.Certificate
	pem         []byte // the chain, and then the key
	keyPEM      []byte // its end
}

// Certificate is the pair for crypto/tls. The caller must not modify it.
func (p *Pair) Certificate() *tls.Certificate { return p.certificate }

// Leaf is the first certificate of the chain.
func (p *Pair) Leaf() *x509.Certificate { return p.certificate.Leaf }

// PEM returns the chain and the key, in a form that Parse reads as both of its arguments. It is secret.
func (p *Pair) PEM() []byte { return p.pem }

// KeyPEM is the key alone, in PKCS #8 however it was read. It is secret.
func (p *Pair) KeyPEM() []byte { return p.keyPEM }

// Equal reports whether two pairs, of which either may be nil, are the same.
func (p *Pair) Equal(o *Pair) bool {
	return p == o || p != nil && o != nil && bytes.Equal(p.pem, o.pem)
}

// Format keeps the key out of anything that prints a Pair.
func (p Pair) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "certificate %x", p.Leaf().SerialNumber)
}

// CheckDates says why clients would refuse the certificate at that time.
func (p *Pair) CheckDates(now time.Time) error {
	switch leaf := p.Leaf(); {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("the certificate expired at %s", leaf.NotAfter.UTC().Format(time.RFC3339))
	case now.Add(clockSkew).Before(leaf.NotBefore):
		return fmt.Errorf("the certificate isn't valid until %s", leaf.NotBefore.UTC().Format(time.RFC3339))
	}
	return nil
}
