package spec

import (
	"errors"
	"fmt"
	"regexp"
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
	if secrets == "" && s.TLSHosts != nil {
		return fmt.Errorf("TlsHosts asks for TLS, and the server has no certificate: add TlsSecretName, or give pool %q the option tls-secret", p.Name)
	}
	if _, given := s.Options["tls-secret"]; !given || secrets == "" {
		return nil
	}
	var err error
	switch {
	case !p.AllowTLSSecrets:
		err = fmt.Errorf("pool %q lets no server name a Secret: its operator can set allow-tls-secrets", p.Name)
	case !secrets.Own():
		err = errors.New("a server can use only the Secrets of its own namespace: give just the name")
	case s.Namespace == p.installNamespace:
		err = fmt.Errorf("namespace %s has the relay's own Secrets, so its servers can name none: use the pool's option, or another namespace", s.Namespace)
	case p.Kind == route.ByName:
		if name, invalid := p.NameOf(s); invalid == nil { // which is reported with the name
			err = p.CheckOwnCertificate(name, s.Key)
		}
	}
	if err != nil {
		return fmt.Errorf("annotation %stls-secret: %w", discovery.Prefix, err)
	}
	return nil
}

// namespacedHost matches a template's host that no two namespaces can both be given. That isn't so
// for {name}-{namespace}, nor for a {name} further right, since a name can have hyphens and dots.
var namespacedHost = regexp.MustCompile(`(^|\.)[^.{}<>]*\{namespace\}[^{}<>]*$`)

// CheckOwnCertificate says why a server can't have both a name and a certificate of its own.
//
// The edges make the handshake before they see a path, with the certificates of all the servers that share the
// host. So either the host is the namespace's alone, or it is the one that the template gives the server, and has no path.
func (p *Pool) CheckOwnCertificate(name string, server discovery.Key) error {
	templateHost, _ := route.SplitName(strings.TrimSpace(p.NameTemplate))
	_, listed := p.Namespaces[server.Namespace]
	given, _ := expand(p.NameTemplate, server)
	const remedy = "use the pool's certificate, or a pool that is for one namespace or whose name-template has {namespace} as a label of its host"
	switch _, path := route.SplitName(name); {
	case listed && len(p.Namespaces) == 1, namespacedHost.MatchString(templateHost) && p.AllowsName(name, server.Namespace):
		return nil
	case path != "":
		return fmt.Errorf("other namespaces can share the host of %s by path, and their players would be offered this certificate: %s", name, remedy)
	case name != given:
		return fmt.Errorf("the host %s may be another namespace's, since the pool doesn't give it to this server: %s", name, remedy)
	}
	return nil
}

// IgnoredTLSHosts says so if OpenKruiseGame's TlsHosts leaves out a server's host. As in an
// Ingress, it only lists the certificate's hosts, and a wildcard in it stands for one label.
func (p *Pool) IgnoredTLSHosts(s *discovery.Server) error {
	if s.TLSHosts == nil || p.Kind != route.ByName {
		return nil
	}
	name, _ := p.NameOf(s)
	host, _ := route.SplitName(PublicName(name))
	if _, domain, _ := strings.Cut(host, "."); host == "" || slices.Contains(s.TLSHosts, host) || slices.Contains(s.TLSHosts, "*."+domain) {
		return nil
	}
	return fmt.Errorf("TlsHosts gives a server no host, and TLS is ended for %s, which it doesn't list: set Host to choose another", host)
}
