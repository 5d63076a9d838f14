package tlsterm

import (
	"cmp"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"slices"

	"gameserver.relay/relay/internal/keypair"
)

var errNoCertificate = errors.New("the edge has none of the route's certificates")

// cipherSuites are those of TLS 1.2 that have forward secrecy and authenticated encryption.
var cipherSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

// configFor looks the certificate up for each handshake, so a renewal needs nothing more than a change of the store.
func (t *Terminator) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	s := hello.Conn.(*socket)
	pair := cmp.Or(selectPair(hello, t.options.Certificates, s.transfer.Certificates), s.fallback)
	if pair == nil {
		return nil, errNoCertificate
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{*pair.Certificate()}, NextProtos: s.transfer.ALPN,
		MinVersion: tls.VersionTLS12, CipherSuites: cipherSuites,
	}
	// A ticket of TLS 1.2 holds the session's own secret, so a key that lasts as long as the certificate's would
	// undo forward secrecy. Those tickets keep the random keys of t.config, which crypto/tls rotates.
	if slices.Contains(hello.SupportedVersions, tls.VersionTLS13) {
		key, err := ticketKey(pair)
		if err != nil {
			return nil, err
		}
		config.SetSessionTicketKeys([][32]byte{key})
	}
	return config, nil
}

// selectPair returns the first certificate that suits the client and its server name. If there is
// none, it returns the first that it has, so that the client can tell its user what is wrong.
func selectPair(hello *tls.ClientHelloInfo, store *keypair.Store, names []string) (first *keypair.Pair) {
	for _, name := range names {
		switch pair := store.Get(name); {
		case pair == nil:
		case len(names) == 1 || hello.SupportsCertificate(pair.Certificate()) == nil:
			return pair
		case first == nil:
			first = pair
		}
	}
	return first
}

// ticketKey is derived from the private key, so every edge that has a certificate can resume its sessions, with nothing more to share.
// TLS 1.3 makes a new key exchange on resuming, so whoever learns this key later can decrypt no recorded session.
func ticketKey(pair *keypair.Pair) (key [32]byte, err error) {
	derived, err := hkdf.Key(sha256.New, pair.KeyPEM(), nil, "relay session tickets 1", len(key))
	copy(key[:], derived)
	return key, err
}
