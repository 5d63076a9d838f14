package keypair_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/test/testca"
)

// sample is the parts of a pair in PEM.
type sample struct {
	leaf, issuer, key string
	issued            testca.Certificate
}

func newSample(key crypto.Signer) sample {
	issuer := testca.New().Intermediate()
	c := issuer.IssueFor(testca.Request{Hosts: []string{"a.example.com"}, Key: key})
	return sample{string(c.CertPEM), string(issuer.CertPEM), string(c.KeyPEM), c}
}

func inPEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func noError[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(chain, key string) (*keypair.Pair, error) {
	return keypair.ParseFiles(keypair.File{Name: "c.pem", Data: []byte(chain)}, keypair.File{Name: "k.pem", Data: []byte(key)})
}

func TestParseReadsPEMAsPeopleSaveIt(t *testing.T) {
	s := newSample(nil)
	all := s.leaf + s.issuer + s.key
	crlf := strings.ReplaceAll(all, "\n", "\r\n")
	sec1 := noError(x509.MarshalECPrivateKey(s.issued.Key.(*ecdsa.PrivateKey)))
	for name, text := range map[string]string{
		"key last":             all,
		"key first":            s.key + s.leaf + s.issuer,
		"key between":          s.leaf + s.key + s.issuer,
		"key twice":            s.key + all,
		"CRLF":                 crlf,
		"CR":                   strings.ReplaceAll(all, "\n", "\r"),
		"one line":             strings.ReplaceAll(all, "\n", " "),
		"indented":             "  " + strings.ReplaceAll(all, "\n", " \n\n  "),
		"a BOM for each part":  "\ufeff" + s.leaf + "\ufeff" + s.issuer + "\ufeff" + s.key,
		"UTF-16":               noError(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"no newlines between":  strings.TrimSpace(s.leaf) + strings.TrimSpace(s.issuer) + strings.TrimSpace(s.key),
		"text around":          "Bag Attributes\n    localKeyID: 01\nsubject=CN = caf\xe9\n" + s.leaf + "---\n# the end of the certificate\n" + s.issuer + s.key + "---\n",
		"SEC 1 and parameters": inPEM("EC PARAMETERS", []byte("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07")) + inPEM("EC PRIVATE KEY", sec1) + s.leaf + s.issuer,
		"a wrong label":        s.leaf + s.issuer + inPEM("PRIVATE KEY", sec1),
	} {
		if p, err := parse(text, text); assert.NoError(t, err, name) {
			assert.Equal(t, all, string(p.PEM()), name)
		}
	}
}

func TestParseReadsEachKindOfKey(t *testing.T) {
	rsaKey := noError(rsa.GenerateKey(rand.Reader, 2048))
	for _, key := range []crypto.Signer{rsaKey, noError(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), ed25519.NewKeyFromSeed(make([]byte, 32))} {
		s := newSample(key)
		texts := []string{s.key}
		if _, isRSA := key.(*rsa.PrivateKey); isRSA {
			texts = append(texts, inPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)))
		}
		for _, text := range texts {
			p, err := parse(s.leaf, text)
			require.NoError(t, err, "%T", key)
			assert.Equal(t, s.key, string(p.KeyPEM()))
			assert.Equal(t, [][]byte{s.issued.Leaf.Raw}, p.Certificate().Certificate)
		}
	}
}

func withoutLine(text string, number int) string {
	return strings.Join(slices.Delete(strings.Split(text, "\n"), number-1, number), "\n")
}

func TestParseNamesTheFault(t *testing.T) {
	s, other := newSample(nil), newSample(nil)
	small, p224 := newSample(noError(rsa.GenerateKey(rand.Reader, 1024))), newSample(noError(ecdsa.GenerateKey(elliptic.P224(), rand.Reader)))
	keyDER := noError(x509.MarshalPKCS8PrivateKey(s.issued.Key))
	second := fmt.Sprintf("c.pem, line %d: ", strings.Count(s.leaf, "\n")+1)
	altered := strings.Replace(string(s.issued.Leaf.Raw), "a.example", "b.example", 1)
	fullChain := s.leaf + strings.Repeat(s.issuer, (keypair.MaxSize-len(s.leaf))/len(s.issuer))
	large := newSample(noError(rsa.GenerateKey(rand.Reader, 2048)))
	for _, c := range []struct{ chain, key, want string }{
		{" \n", s.key, "c.pem is empty"},
		{s.leaf, "<html>404</html>", "k.pem is not PEM"},
		{string(s.issued.Leaf.Raw), s.key, "c.pem is in DER"},
		{s.leaf, string(keyDER), "k.pem is in DER"},
		{"\x30\x82\x04\x10\x02\x01\x03\x30\x82\x03\xc6\x06\x09", s.key, "c.pem is in PKCS #12"},
		{inPEM("PKCS7", []byte("any")), s.key, "c.pem, line 1: the certificates are in PKCS #7"},
		{s.leaf, base64.StdEncoding.EncodeToString([]byte(s.key)), "k.pem is PEM that has been encoded in base64"},
		{s.leaf, inPEM("ENCRYPTED PRIVATE KEY", keyDER), "k.pem, line 1: the private key is encrypted"},
		{s.leaf, strings.Replace(s.key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1), "the private key is encrypted"},
		{s.leaf, inPEM("OPENSSH PRIVATE KEY", keyDER), "labelled OPENSSH PRIVATE KEY"},
		{s.leaf + strings.ReplaceAll(s.issuer, " CERT", " TRUSTED CERT"), s.key, second + "the block is labelled TRUSTED CERTIFICATE"},
		{s.key, s.leaf, "swapped: c.pem has the key, and k.pem the certificate"},
		{inPEM("CERTIFICATE REQUEST", []byte("any")), s.key, "c.pem has no certificate: its first block is labelled CERTIFICATE REQUEST"},
		{s.leaf, s.leaf, "k.pem has no private key"},
		{s.leaf, other.key, "the private key in k.pem does not match the certificate in c.pem"},
		{s.leaf, s.key + other.key, "k.pem, line 6: a second private key"},
		{s.issuer + s.leaf, s.key, "the key's certificate must come first"},
		{s.leaf + s.issuer[:100], s.key, second + "the CERTIFICATE block is truncated"},
		{s.leaf[:100] + s.issuer, s.key, "c.pem, line 1: the CERTIFICATE block is truncated"},
		{s.leaf + s.issuer[1:], s.key, "has a damaged BEGIN line"},
		{s.leaf + strings.ReplaceAll(s.issuer, "-----", "\u2014\u2013"), s.key, second + "a PEM block's BEGIN line is damaged"},
		{s.leaf + withoutLine(s.issuer, 3), s.key, second + "the certificate is damaged"},
		{s.leaf + strings.Replace(s.issuer, "\n", "\n> ", 2), s.key, second + "the certificate is damaged: it is not valid base64"},
		{inPEM("CERTIFICATE", []byte(altered)) + s.issuer, s.key, "the signature is wrong"},
		{inPEM("CERTIFICATE", keyDER), s.key, "the certificate is damaged"},
		{s.leaf, withoutLine(s.key, 3), "k.pem, line 1: the private key is damaged"},
		{s.leaf, strings.ReplaceAll(s.key, "\n", `\n`), "the private key is damaged: it is not valid base64"},
		{small.leaf, small.key, "the RSA key has 1024 bits"},
		{p224.leaf, p224.key, "the curve P-224"},
		{s.leaf, inPEM("PRIVATE KEY", make([]byte, 10_000)), "the private key is too large"},
		{fullChain + s.issuer, s.key, "c.pem is larger than the limit of 32 KiB"},
		{large.leaf + fullChain[len(s.leaf)+len(s.issuer):], large.key, "together are larger than the limit"},
	} {
		_, err := parse(c.chain, c.key)
		require.ErrorContains(t, err, c.want)
		assert.NotRegexp(t, `[A-Za-z0-9+/]{20}`, err.Error(), "nothing is quoted")
	}
}

func TestTruncationWithinABlockNeverGivesAShorterChain(t *testing.T) {
	s := newSample(nil)
	for n := 1; n < len(s.issuer)-1; n++ {
		_, err := parse(s.leaf+s.issuer[:n], s.key)
		require.Error(t, err, "%q", s.issuer[:n])
	}
}

func FuzzParse(f *testing.F) {
	s := newSample(nil)
	f.Add(s.leaf+s.issuer, s.key)
	f.Add(s.key+"text\r\n"+s.leaf, s.key+s.leaf)
	f.Add("\xff\xfe-\x00", string(s.issued.Leaf.Raw))
	f.Fuzz(func(t *testing.T, chain, key string) {
		p, err := parse(chain, key)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			require.NotContains(t, err.Error(), strings.Split(s.key, "\n")[2][:16])
			return
		}
		begun := strings.Count(chain, "-----BEGIN CERTIFICATE-----")
		require.GreaterOrEqual(t, len(p.Certificate().Certificate), begun, "no certificate is skipped")
		again, err := keypair.Parse(p.PEM(), p.PEM())
		require.NoError(t, err)
		require.True(t, p.Equal(again))
	})
}

func TestIssuerWithAHugeKeyIsRefusedBeforeItIsUsed(t *testing.T) {
	s, root := newSample(nil), testca.New()
	huge := &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), 100_000, 1), E: 1<<31 - 1}
	issuer := noError(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, root.Leaf, huge, root.Key))
	_, err := parse(s.leaf+inPEM("CERTIFICATE", issuer), s.key)
	require.ErrorContains(t, err, "the issuer's RSA key has 100001 bits")
}
