package keypair

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxSize limits each of Parse's arguments, and a pair's PEM. A chain of three certificates has about 5 KiB.
const MaxSize = 32 << 10

// File is a text in PEM, and what errors call it.
type File struct {
	Name string
	Data []byte
}

// Parse reads a chain and its key, both in PEM. They may be the same text. It doesn't check the dates.
// Its errors never quote a key.
func Parse(chain, key []byte) (*Pair, error) {
	return ParseFiles(File{"the certificate file", chain}, File{"the key file", key})
}

// ParseFiles is Parse for texts that have names.
func ParseFiles(chainFile, keyFile File) (*Pair, error) {
	inChain, chainErr := chainFile.contents()
	inKey, keyErr := keyFile.contents()
	switch err := cmp.Or(chainErr, keyErr); {
	case err != nil:
		return nil, err
	case inChain.certificates == nil && inChain.keys != nil && inKey.certificates != nil:
		return nil, fmt.Errorf("the certificate and the key are swapped: %s has the key, and %s the certificate", chainFile.Name, keyFile.Name)
	case inChain.certificates == nil:
		return nil, fmt.Errorf("%s has no certificate: its first block is labelled %s", chainFile.Name, inChain.firstLabel)
	case inKey.keys == nil:
		return nil, fmt.Errorf("%s has no private key: its first block is labelled %s", keyFile.Name, inKey.firstLabel)
	}
	chain, err := chainFile.parseChain(inChain.certificates)
	if err != nil {
		return nil, err
	}
	key, err := keyFile.parseKey(inKey.keys)
	if err != nil {
		return nil, err
	}
	switch i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return isKeyOf(key, c) }); {
	case i < 0:
		return nil, fmt.Errorf("the private key in %s does not match the certificate in %s", keyFile.Name, chainFile.Name)
	case i > 0:
		return nil, chainFile.errorAt(inChain.certificates[i].line, "the key's certificate must come first, before those of its issuers")
	}
	p, err := newPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", chainFile.Name, err)
	}
	return p, nil
}

// contents are the blocks of a file that a pair can use.
type contents struct {
	certificates, keys []block
	firstLabel         string
}

// contents refuses a kind of block that it doesn't know, since that may hold part of the chain.
func (f File) contents() (c contents, err error) {
	blocks, err := f.blocks()
	if err != nil {
		return c, err
	}
	c.firstLabel = blocks[0].label
	for _, b := range blocks {
		switch b.label {
		case "CERTIFICATE", "X509 CERTIFICATE":
			c.certificates = append(c.certificates, b)
		case "PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "ENCRYPTED PRIVATE KEY":
			c.keys = append(c.keys, b)
		case "EC PARAMETERS", "DH PARAMETERS", "PUBLIC KEY", "RSA PUBLIC KEY", "CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST", "X509 CRL":
		case "PKCS7":
			return c, f.errorAt(b.line, "the certificates are in PKCS #7: convert them with `openssl pkcs7 -print_certs`")
		default:
			return c, f.errorAt(b.line, "the block is labelled %s, and not CERTIFICATE or PRIVATE KEY", b.label)
		}
	}
	return c, nil
}

func (f File) parseChain(blocks []block) ([]*x509.Certificate, error) {
	chain := make([]*x509.Certificate, len(blocks))
	for i, b := range blocks {
		der, err := b.der()
		if err != nil {
			return nil, f.errorAt(b.line, "the certificate is damaged: it is not valid base64")
		}
		if chain[i], err = x509.ParseCertificate(der); err != nil {
			return nil, f.errorAt(b.line, "the certificate is damaged or unsupported: %.200q", strings.TrimPrefix(err.Error(), "x509: "))
		}
		// A tenant chooses these keys, and checking a signature with a huge one would hold up the controller and every edge.
		if key, ok := chain[i].PublicKey.(*rsa.PublicKey); ok && i > 0 && key.N.BitLen() > maxRSABits {
			return nil, f.errorAt(b.line, "the issuer's RSA key has %d bits, and clients accept up to %d", key.N.BitLen(), maxRSABits)
		}
		if i > 0 && hasBadSignature(chain[i-1], chain[i]) {
			return nil, f.errorAt(blocks[i-1].line, "the certificate or its issuer's, on line %d, is damaged: the signature is wrong", b.line)
		}
	}
	return chain, nil
}

// hasBadSignature reports whether c names next as its issuer, and yet next has not signed it.
// Whether a chain is complete, in order and trusted is for clients to judge.
func hasBadSignature(c, next *x509.Certificate) bool {
	if !bytes.Equal(c.RawIssuer, next.RawSubject) || !bytes.Equal(c.AuthorityKeyId, next.SubjectKeyId) {
		return false
	}
	err := next.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature)
	return err != nil && !errors.Is(err, x509.ErrUnsupportedAlgorithm) && !errors.As(err, new(x509.InsecureAlgorithmError))
}

func newPair(chain []*x509.Certificate, key crypto.Signer) (*Pair, error) {
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	p := &Pair{certificate: &tls.Certificate{Leaf: chain[0], PrivateKey: key}}
	for _, c := range chain {
		p.certificate.Certificate = append(p.certificate.Certificate, c.Raw)
		p.pem = append(p.pem, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	p.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	// Whoever is sent the PEM must be able to parse it.
	if p.pem = append(p.pem, p.keyPEM...); len(p.pem) > MaxSize {
		return nil, fmt.Errorf("the chain and its key together are larger than the limit of %d KiB", MaxSize>>10)
	}
	return p, nil
}
