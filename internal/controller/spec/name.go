package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// NameOf returns the name by which a server asks to be reached: its own choice, or else the pool's template.
func (p *Pool) NameOf(s *discovery.Server) (string, error) {
	if s.ConfigError != nil { // its Host and Path are unknown
		return "", s.ConfigError
	}
	name, err := expand(cmp.Or(s.Host+s.Path, p.NameTemplate), s.Key)
	switch {
	case err != nil || p.AllowsName(name, s.Namespace):
	case strings.HasPrefix(name, "*"):
		err = fmt.Errorf("%s would take other servers' hosts, and only the pool's name-template can give a wildcard", name)
	default:
		err = fmt.Errorf("%s is not of the form %s, which keeps the pool's namespaces apart", name, p.NameTemplate)
	}
	if err != nil {
		return "", fmt.Errorf("the server's name: %w", err)
	}
	return name, nil
}

// AllowsName reports whether a name is one that the template could give some server of the
// namespace, or is below one. A template without {namespace} allows any name but a wildcard.
func (p *Pool) AllowsName(name, namespace string) bool {
	if !strings.Contains(p.NameTemplate, "{namespace}") && !strings.HasPrefix(name, "*") {
		return true
	}
	host, path := route.SplitName(strings.TrimSpace(p.NameTemplate))
	if host == route.DefaultName { // "*/PATH" is another way to write "/PATH"
		host = ""
	}
	pattern := strings.NewReplacer(`\{namespace\}`, regexp.QuoteMeta(namespace), `\{name\}`, `[^/*]+`, `\{id\}`, `[0-9]+`, "<id>", `[0-9]+`).
		Replace(regexp.QuoteMeta(strings.TrimSuffix(strings.ToLower(host), ".") + strings.TrimSuffix(path, "/")))
	allowed, _ := regexp.MatchString("^"+pattern+"(/|$)", name) // it compiles, since the template is quoted
	return allowed
}

// PublicName returns the name that players are given. A server whose name is a wildcard has the host above that too.
func PublicName(name string) string { return strings.TrimPrefix(name, "*.") }

var ordinal = regexp.MustCompile(`-([0-9]+)$`)

// expand fills in a template. OpenKruiseGame writes {id} as <id>.
func expand(template string, server discovery.Key) (string, error) {
	template = strings.ReplaceAll(template, "<id>", "{id}")
	if id := ordinal.FindStringSubmatch(server.Name); id != nil {
		template = strings.ReplaceAll(template, "{id}", id[1])
	} else if strings.Contains(template, "{id}") {
		return "", errors.New("{id} needs a name that ends in a number, as a StatefulSet's Pods have")
	}
	return route.ParseName(strings.NewReplacer("{name}", server.Name, "{namespace}", server.Namespace).Replace(template))
}

func validateTemplate(template string) error {
	one, err := expand(template, discovery.Key{Namespace: "namespace", Name: "name-0"})
	another, _ := expand(template, discovery.Key{Namespace: "namespace", Name: "name-1"})
	switch {
	case template == "":
	case err != nil:
		return fmt.Errorf("name-template can have {name}, {namespace} and {id}, and %w", err)
	case one == another:
		return errors.New("name-template needs {name} or {id}, or every server would have the same name")
	}
	return nil
}
