package keypair

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
)

// MaxSize limits each of Parse's arguments. A chain of three certificates has about 5 KiB.
const MaxSize = 32 << 10

// Parse reads a chain and its key, both in PEM. They may be the same text. It doesn't check the dates.
func Parse(chain, key []byte) (*Pair, error) {
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return nil, err
	}
	p := &Pair{certificate: &certificate}
	for _, der := range certificate.Certificate {
		p.pem = append(p.pem, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	p.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	p.pem = append(p.pem, p.keyPEM...)
	return p, nil
}
