package keypair

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

const (
	// Browsers and OpenSSL refuse a smaller RSA key, and Go's clients a larger one.
	minRSABits, maxRSABits = 2048, 8192

	// maxKeySize has room for the largest RSA key in DER. It keeps a far larger one from the parser, whose checks would be slow.
	maxKeySize = 6 << 10
)

// errBadKey stands for the errors of crypto/x509, which can show bytes of the key.
var errBadKey = errors.New("the private key is damaged, or is not RSA, Ed25519, or ECDSA with P-256, P-384 or P-521")

// parseKey reads a file's only key. With two, it is likely that two pairs have been joined, and their certificates are no chain.
func (f File) parseKey(blocks []block) (crypto.Signer, error) {
	first := blocks[0]
	for _, b := range blocks[1:] {
		if b.body != first.body {
			return nil, f.errorAt(b.line, "a second private key: each certificate needs files of its own")
		}
	}
	key, err := decodeKey(first)
	if err != nil {
		return nil, f.errorAt(first.line, "%v", err)
	}
	return key, nil
}

func decodeKey(b block) (crypto.Signer, error) {
	if b.label == "ENCRYPTED PRIVATE KEY" || strings.Contains(b.body, ",ENCRYPTED") {
		return nil, errors.New("the private key is encrypted: remove its passphrase with `openssl pkey`")
	}
	der, err := b.der()
	switch {
	case err != nil:
		return nil, errors.New("the private key is damaged: it is not valid base64")
	case len(der) > maxKeySize:
		return nil, fmt.Errorf("the private key is too large: RSA can have up to %d bits", maxRSABits)
	}
	// Some tools write the label of one format on another.
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		key, err = x509.ParsePKCS1PrivateKey(der)
	}
	if err != nil {
		key, err = x509.ParseECPrivateKey(der)
	}
	if err != nil {
		return nil, errBadKey
	}
	return usableKey(key)
}

// usableKey refuses a key with which handshakes would fail.
func usableKey(key any) (crypto.Signer, error) {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return nil, fmt.Errorf("the RSA key has %d bits, and clients accept %d to %d", bits, minRSABits, maxRSABits)
		}
		return key, nil
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P224() {
			return nil, errors.New("the ECDSA key has the curve P-224, and TLS needs P-256, P-384 or P-521")
		}
		return key, nil
	case ed25519.PrivateKey:
		return key, nil
	}
	return nil, errBadKey
}

func isKeyOf(key crypto.Signer, c *x509.Certificate) bool {
	return key.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(c.PublicKey)
}
