package rule

import (
	"errors"
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/config/certfile"
	"gameserver.relay/relay/internal/config/file"
	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/config/schema"
	"gameserver.relay/relay/internal/route"
)

// maxCertificates is for one route. A handshake tries them in turn.
const maxCertificates = 64

// tlsPaths are the values of a route's tls-cert and tls-key.
type tlsPaths struct{ certs, keys []string }

func (p *tlsPaths) shapes() schema.Object {
	return schema.Object{
		"tls-cert": schema.Doc("a PEM file with the certificate that ends TLS, or several to choose from by SNI", pathsShape(&p.certs)),
		"tls-key":  schema.Doc("the PEM file with each certificate's private key; by default the certificate's own file", pathsShape(&p.keys)),
	}
}

// pathsShape reads one path or a list. It refuses an empty list, which would silently leave a route without TLS.
func pathsShape(paths *[]string) schema.Shape {
	value := func(n file.Node) *flags.Value {
		v := &flags.Value{Repeatable: true, Form: schema.String, StoreEmpty: func() error { return errors.New("want the path of a file") }}
		v.Store = func(text string) error {
			path, err := n.Path(text)
			*paths = append(*paths, path)
			return err
		}
		return v
	}
	return schema.Custom{ReadFunc: func(n file.Node) error { return value(n).Read(n) }, SchemaFunc: value(file.Node{}).Schema}
}

// setCertificates pairs the paths in order. It needs the rule's protocols and policy.
func (r *Rule) setCertificates(p tlsPaths) error {
	switch {
	case p.certs == nil && p.keys != nil:
		return errors.New("tls-key needs tls-cert")
	case p.certs == nil && r.Policy.ALPN.Protocols() != nil:
		return errors.New("tls-alpn needs tls-cert: without it, the server makes the handshake")
	case p.certs == nil:
		return nil
	case !slices.Contains(r.Protocols, route.TCP):
		return errors.New("tls-cert is for a route with TCP")
	case len(p.certs) > maxCertificates:
		return fmt.Errorf("tls-cert has more than %d files", maxCertificates)
	case p.keys == nil:
		p.keys = p.certs
	case len(p.keys) != len(p.certs):
		return fmt.Errorf("tls-cert and tls-key are paired in order, but they list %d and %d files", len(p.certs), len(p.keys))
	}
	for i, cert := range p.certs {
		if files := (certfile.Files{Cert: cert, Key: p.keys[i]}); !slices.Contains(r.Certificates, files) {
			r.Certificates, r.certificateNames = append(r.Certificates, files), append(r.certificateNames, files.Name())
		}
	}
	return nil
}
