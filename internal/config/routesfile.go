package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"go.yaml.in/yaml/v3"

	"gameserver.relay/relay/internal/route"
)

const maxNameLength = 253

func routesShape(rules *[]Rule) shape {
	return about("static routes, which reload when the file changes", list(func() shape {
		r := new(Rule)
		return then(r.shape(), func(n node) error {
			r.Place = n.place()
			return addRule(rules, r)
		})
	}))
}

func addRule(rules *[]Rule, r *Rule) error {
	if *rules = append(*rules, *r); len(*rules) > maxRoutes {
		return errTooManyRoutes
	}
	return nil
}

var ruleForm = schema{"type": "string", "pattern": `^(udp|tcp|tcpudp)/[^=]+=.+:[0-9-]+$`, "description": RuleSyntax}

// shape is a route, written as for --forward or key by key.
func (r *Rule) shape() shape {
	return custom{func(n node) (err error) {
		if n.Kind != yaml.ScalarNode {
			return r.keysShape().read(n)
		}
		*r, err = ParseRule(n.Value)
		return n.wrap(err)
	}, func() schema { return eitherForm(ruleForm, r.keysShape().schema()) }}
}

var (
	listenForm = portsForm(`^(.*:)?[0-9]+(-[0-9]+)?$`)
	targetForm = schema{"type": "string", "pattern": `.:[0-9]+(-[0-9]+)?$`}
)

func (r *Rule) keysShape() shape {
	given := options{}
	known := given.fields()
	maps.Copy(known, captureFields(&r.Capture))
	maps.Copy(known, fields{
		"name":     about("what status and logs call the route", scalar{textForm, r.setName}),
		"protocol": about("what it forwards", scalar{protocolsForm, r.setProtocol}),
		"listen":   about("[ADDR:]PORT[-PORT], where players reach it", scalar{listenForm, r.setListen}),
		"to":       about("HOST:PORT[-PORT], or several to balance over", &value{list: true, form: targetForm, set: r.addTargets}),
		"tokens":   about("in base64: share a UDP port, and take the datagrams that carry one of these", r.matchesShape(route.ByToken, route.ParseToken)),
		"names":    about("share a TCP port, and take the connections that ask for one of these hosts or paths", r.matchesShape(route.ByName, route.ParseName)),
	})
	has := func(key string, given bool) error { return insist(given, fmt.Sprintf("the route has no %q", key)) }
	return then(with(known, "required", []string{"protocol", "listen", "to"}), func(node) error {
		r.Policy = given.policy()
		if err := cmp.Or(has("protocol", r.Protocols != nil), has("listen", r.Ports.Len() > 0), has("to", r.Targets != nil)); err != nil {
			return err
		}
		return cmp.Or(r.checkRanges(), r.checkShared())
	})
}

func (r *Rule) setName(name string) error {
	if r.Name = name; len(name) > maxNameLength {
		return fmt.Errorf("the name is longer than %d bytes", maxNameLength)
	}
	return nil
}

// matchesShape puts a route on a shared listener, even with an empty list.
func (r *Rule) matchesShape(kind route.Kind, parse func(string) (string, error)) shape {
	return then(many(&r.Matches, "", separated(parse)), func(node) error {
		if r.Kind != route.Plain {
			return errors.New("a route can have tokens or names, and not both")
		}
		r.Kind = kind
		return nil
	})
}

// captureFields say where a token is, on a route or a pool.
func captureFields(c *route.Capture) fields {
	var at string
	return fields{
		"token-at": about("which end of a datagram has the token", then(choice(&at, "suffix", "prefix"), func(node) error {
			c.Prefix = at == "prefix"
			return nil
		})),
		"strip-token": about("the server gets each datagram without its token", one(&c.Strip, "", "false", parseBool)),
	}
}

func insist(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}
