package lab

import (
	"os"
	"path/filepath"
	"slices"

	"gameserver.relay/relay/test/testca"
)

// TLSHost is the name in the lab's certificate.
const TLSHost = "play.example.com"

// CertificateFile holds the ECDSA P-256 certificate that every contestant presents, and its key.
func (l *Lab) CertificateFile() string { return filepath.Join(l.Dir, "tls.pem") }

func (l *Lab) issueCertificate() error {
	c := testca.New().Issue(TLSHost)
	return os.WriteFile(l.CertificateFile(), slices.Concat(c.CertPEM, c.KeyPEM), 0o600)
}
