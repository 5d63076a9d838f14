package check

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/keypair"
)

const fixIntermediate = "put the intermediate after the certificate in the same file, as in fullchain.pem"

// oidSCTs is the extension in which public CAs prove that they have logged a certificate (RFC 6962, 3.3).
var oidSCTs = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}

// Authorities are the CAs that players trust. With none, they trust those that this machine does, and perhaps others.
type Authorities []*x509.Certificate

// ReadAuthorities reads a file of certificates in PEM.
func ReadAuthorities(path string) (all Authorities, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d of %s: %w", len(all)+1, path, err)
		}
		all = append(all, c)
	}
	if all == nil {
		return nil, fmt.Errorf("%s has no certificate in PEM", path)
	}
	return all, nil
}

// roots returns nil for this machine's. It leaves out intermediates unless there is nothing else, since players won't have them.
func (a Authorities) roots() *x509.CertPool {
	if a == nil {
		return nil
	}
	if roots := slices.DeleteFunc(slices.Clone(a), func(c *x509.Certificate) bool { return !isSelfIssued(c) }); len(roots) > 0 {
		return poolOf(roots)
	}
	return poolOf(a)
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}

func isSelfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawIssuer, c.RawSubject) }

// judgeChain says whether a client that dials host would accept the certificates. host is empty if it isn't known.
func judgeChain(chain []*x509.Certificate, host string, trusted Authorities, now time.Time) Finding {
	leaf := chain[0]
	hosts := "no host"
	if all := keypair.HostsOf(leaf); len(all) > 0 {
		hosts = formatList(all)
	}
	dates := api.Certificate{NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter}
	if invalid := dates.Invalid(now); invalid != "" {
		return failed("its certificate for %s %s", hosts, invalid).fix("renew it, or correct the clock of this machine or of its issuer")
	}
	_, notAddress := netip.ParseAddr(host)
	covered := host == "" || leaf.VerifyHostname(host) == nil
	if !covered && notAddress != nil {
		return failed("its certificate is for %s, and not for %s", hosts, host).fix("have it issued for that host too, or give the route another certificate")
	}
	f := judgeIssuer(chain, trusted, now)
	if !covered { // players may know it by a name that leads to this address
		f = f.warn("its certificate is for %s, so a client that dials %s will refuse it", hosts, host)
	}
	return f.note("its certificate is for %s, and expires at %s", hosts, leaf.NotAfter.UTC().Format(time.RFC3339))
}

// judgeIssuer doesn't download a missing intermediate as some browsers do, since a tenant may have chosen its URL.
func judgeIssuer(chain []*x509.Certificate, trusted Authorities, now time.Time) Finding {
	leaf, issuer := chain[0], chain[len(chain)-1].Issuer.String()
	verify := func(intermediates []*x509.Certificate) error {
		_, err := leaf.Verify(x509.VerifyOptions{Roots: trusted.roots(), Intermediates: poolOf(intermediates), CurrentTime: now})
		return err
	}
	err := verify(chain[1:])
	if err == nil {
		return Finding{}
	}
	alone := len(chain) == 1 && !isSelfIssued(leaf)
	public := slices.ContainsFunc(leaf.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(oidSCTs) })
	perhaps := ""
	if alone {
		perhaps = ", or it lacks its intermediate"
	}
	switch _, invalid := errors.AsType[x509.CertificateInvalidError](err); {
	case invalid:
		return failed("its chain of certificates isn't valid: %v", err).fix("replace it with the whole chain that its issuer gives now")
	case alone && public, trusted != nil && verify(slices.Concat(chain[1:], trusted)) == nil: // a public CA never signs with its root
		return failed("its certificate lacks its intermediate, %.200q", issuer).fix(fixIntermediate)
	case trusted != nil:
		return failed("its certificate isn't trusted: its issuer %.200q isn't in --ca-file%s", issuer, perhaps).
			fix("give the route a whole chain from that CA, or pass the file of the CA that players trust")
	}
	return Finding{}.warn("this machine doesn't trust its certificate: its issuer %.200q is a private CA%s; to check that, pass --ca-file", issuer, perhaps)
}
