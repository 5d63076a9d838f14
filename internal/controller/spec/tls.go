package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// maxSecrets has room for an RSA and an ECDSA certificate for each of a few domains.
const maxSecrets = 8

// Secrets is the option tls-secret: the Secrets with which the edges end TLS, in order of preference, with commas
// between them. A pool's are NAMESPACE/NAME. A server's own are only NAME, so they can't be another namespace's.
type Secrets string

func (s *Secrets) set(text string) error {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	switch {
	case strings.EqualFold(text, "off") || strings.EqualFold(text, "false"): // YAML reads an unquoted off as false
		items = nil
	case len(items) == 0 || len(items) > maxSecrets:
		return fmt.Errorf("want the names of up to %d Secrets, or off", maxSecrets)
	}
	for i, item := range items {
		namespace, name, qualified := strings.Cut(item, "/")
		if !qualified {
			name = item
		}
		if validation.IsDNS1123Subdomain(name) != nil || qualified && validation.IsDNS1123Label(namespace) != nil {
			return fmt.Errorf("%.80q is not the name of a Secret", item)
		} else if slices.Contains(items[:i], item) {
			return fmt.Errorf("%.80q is given twice", item)
		}
	}
	*s = Secrets(strings.Join(items, ","))
	return nil
}

// Own reports whether the Secrets are a server's own, and not its pool's.
func (s Secrets) Own() bool { return s != "" && !strings.Contains(string(s), "/") }

// Keys returns the Secrets. One that has no namespace is in the given one.
func (s Secrets) Keys(namespace string) (keys []discovery.Key) {
	for item := range strings.FieldsFuncSeq(string(s), func(r rune) bool { return r == ',' }) {
		key := discovery.Key{Namespace: namespace, Name: item}
		if namespace, name, qualified := strings.Cut(item, "/"); qualified {
			key = discovery.Key{Namespace: namespace, Name: name}
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// SetInstallNamespace tells a pool where the install is. Its Secrets are there, unless they name another namespace.
func (p *Pool) SetInstallNamespace(namespace string) {
	var qualified []string
	for _, key := range p.Defaults.Policy.Secrets.Keys(namespace) {
		qualified = append(qualified, key.String())
	}
	p.installNamespace, p.Defaults.Policy.Secrets = namespace, Secrets(strings.Join(qualified, ","))
}

// validateTLS refuses Secrets that a server may not have. secrets are those that its options come to.
func (p *Pool) validateTLS(s *discovery.Server, secrets Secrets) error {
	switch {
	case secrets == "" && s.TLSHosts != nil:
		return fmt.Errorf("TlsHosts asks for TLS, and the server has no certificate: add TlsSecretName, or give pool %q the option tls-secret", p.Name)
	case secrets == "":
		return nil
	}
	if _, given := s.Options["tls-secret"]; given {
		if err := p.checkOwnSecrets(s.Namespace, secrets); err != nil {
			return fmt.Errorf("annotation %stls-secret: %w", discovery.Prefix, err)
		}
	}
	if p.Kind == route.ByName {
		if name, invalid := p.NameOf(s); invalid == nil { // which is reported with the name
			return p.CheckTLSName(name, s.Key, secrets)
		}
	}
	return nil
}

// checkOwnSecrets says why a server of a namespace can't name these Secrets.
func (p *Pool) checkOwnSecrets(namespace string, secrets Secrets) error {
	switch {
	case !p.AllowTLSSecrets:
		return fmt.Errorf("pool %q lets no server name a Secret: its operator can set allow-tls-secrets", p.Name)
	case !secrets.Own():
		return errors.New("a server can use only the Secrets of its own namespace: give just the name")
	case namespace == p.installNamespace:
		return fmt.Errorf("namespace %s has the relay's own Secrets, so its servers can name none: use the pool's option, or another namespace", namespace)
	}
	return nil
}
