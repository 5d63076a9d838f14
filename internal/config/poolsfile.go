package config

import (
	"fmt"
	"maps"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"gameserver.relay/relay/internal/route"
)

func (d document) pools(n *yaml.Node) (pools []Pool, err error) {
	err = d.pairs(n, func(key, value *yaml.Node) error {
		if _, err := parseLabel(maxPoolName)(key.Value); err != nil {
			return d.errorf(key, "pool: %w", err)
		}
		if len(pools) == maxPools {
			return d.errorf(key, "more than %d pools", maxPools)
		}
		p := newPool(key.Value, d.place(key))
		err := d.mapping(value, d.poolFields(&p))
		pools = append(pools, p)
		return err
	})
	return pools, err
}

func (d document) poolFields(p *Pool) fields {
	f := d.values(map[string]pflag.Value{
		"ports":                   one(&p.Ports, "", "", route.ParsePortRange),
		"protocols":               one(&p.Protocols, "", "", route.ParseProtocols),
		"public-addresses":        many(&p.Addresses, "", separated(parseHost)),
		"quarantine":              optionalDuration(&p.Quarantine),
		"address-grace":           optionalDuration(&p.AddressGrace),
		"requestable-ports":       one(&p.Requestable, "", "", route.ParsePortRange),
		"max-ports-per-namespace": Count(&p.NamespaceCap, "", 0, 65535),
	})
	maps.Copy(f, d.values(captureValues(&p.Capture)))
	f["name-template"] = d.value("name-template", one(&p.NameTemplate, "", "", verbatim))
	f["token-size"] = d.value("token-size", one(&p.Capture.Size, "", "", func(text string) (uint8, error) {
		var size int
		err := Count(&size, "", 1, route.MaxTokenSize).Set(text)
		return uint8(size), err
	}))
	f["options"] = func(n *yaml.Node) error {
		return d.pairs(n, func(key, value *yaml.Node) error {
			var items []string // a list says what an annotation says with commas
			err := d.value(key.Value, many(&items, "", func(text string) ([]string, error) { return []string{text}, nil }))(value)
			p.Options = append(p.Options, Option{key.Value, strings.Join(items, ","), d.place(key) + ": options"})
			return err
		})
	}
	p.Namespaces = map[string]int{}
	f["namespaces"] = d.entries(func(key *yaml.Node, value string) error {
		var limit int
		if err := Count(&limit, "", 0, 65535).Set(value); err != nil {
			return fmt.Errorf("the cap of namespace %.70q: %w", key.Value, err)
		}
		p.Namespaces[key.Value] = limit
		_, err := parseLabel(63)(key.Value)
		return err
	})
	f["service"] = func(n *yaml.Node) error {
		p.hasService = true
		return d.mapping(n, d.serviceFields(&p.Service))
	}
	f["dedicated"] = func(n *yaml.Node) error {
		p.Dedicated = &Dedicated{Service: Service{TrafficPolicy: "Local", NodePorts: true}} // which every provider can work with
		return d.mapping(n, d.dedicatedFields(p.Dedicated))
	}
	return f
}

func (d document) dedicatedFields(s *Dedicated) fields {
	f := d.serviceFields(&s.Service)
	delete(f, "ping-port")
	delete(f, "max-ports")
	delete(f, "max-services")
	maps.Copy(f, d.values(map[string]pflag.Value{
		"allow-classes":     many(&s.Classes, "", separated(verbatim)),
		"allow-labels":      many(&s.Labels, "", separated(verbatim)),
		"allow-annotations": many(&s.Annotations, "", separated(verbatim)),
		"allow-delete":      one(&s.AllowDelete, "", "", parseBool),
	}))
	return f
}

func (d document) serviceFields(s *Service) fields {
	f := d.values(map[string]pflag.Value{
		"class":          one(&s.Class, "", "", verbatim),
		"ip-families":    many(&s.IPFamilies, "", separated(parseChoice("IPv4", "IPv6"))),
		"traffic-policy": one(&s.TrafficPolicy, "", "", parseChoice("Local", "Cluster")),
		"source-ranges":  many(&s.SourceRanges, "", separated(parseNetwork)),
		"node-ports":     one(&s.NodePorts, "", "", parseBool),
		"max-ports":      Count(&s.MaxPorts, "", 1, maxServicePorts),
		"ping-port":      one(&s.PingPort, "", "", route.ParsePort),
		"max-services":   Count(&s.MaxServices, "", 1, 2000),
	})
	s.Annotations, s.Labels = map[string]string{}, map[string]string{}
	for name, into := range map[string]map[string]string{"annotations": s.Annotations, "labels": s.Labels} {
		f[name] = d.entries(func(key *yaml.Node, value string) error {
			into[key.Value] = value
			return nil
		})
	}
	return f
}

// values makes a field of each value.
func (d document) values(values map[string]pflag.Value) fields {
	f := fields{}
	for name, v := range values {
		f[name] = d.value(name, v)
	}
	return f
}

// entries reads a mapping from any keys to single values.
func (d document) entries(set func(key *yaml.Node, value string) error) reader {
	return func(n *yaml.Node) error {
		return d.pairs(n, func(key, value *yaml.Node) error {
			return d.text(func(text string) error { return set(key, text) })(value)
		})
	}
}

func parseNetwork(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%.60q is not a network such as 192.0.2.0/24", text)
	}
	return prefix.Masked(), nil
}
