package rule

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/config/schema"
)

// Drain says which of a rule's backends keep their players and get no new ones.
type Drain struct {
	All bool

	// Each is one of the rule's targets, some of its ports, or an address of its host name.
	Targets []Target
}

func (d *Drain) shape() schema.Shape {
	return schema.Doc("the targets that keep their players and get no new ones, or true for all",
		&flags.Value{Repeatable: true, Form: schema.AnyOf(schema.Bool, schema.HostPort), Store: d.add})
}

func (d *Drain) add(text string) error {
	if word := strings.ToLower(text); word == "true" || word == "false" {
		d.All = word == "true"
		return nil
	}
	listed := Rule{Targets: d.Targets}
	err := listed.AddTargets(text)
	d.Targets = listed.Targets
	return err
}

// check refuses an entry that can match no target, since a misspelt one would leave its server open.
func (d *Drain) check(targets []Target) error {
	for _, drained := range d.Targets {
		matches := func(t Target) bool {
			mayBeItsAddress := drained.Addr.IsValid() && !t.Addr.IsValid()
			return (drained.sameHost(t) || mayBeItsAddress) && t.Ports.Contains(drained.Ports.First) && t.Ports.Contains(drained.Ports.Last)
		}
		if !slices.ContainsFunc(targets, matches) {
			return fmt.Errorf(`drain: %s is not among the route's targets: a target stays in "to" while it drains`, drained)
		}
	}
	return nil
}

// covers reports whether one of a target's backends is to drain.
func (d *Drain) covers(target Target, backend netip.AddrPort) bool {
	return d.All || slices.ContainsFunc(d.Targets, func(drained Target) bool {
		return drained.Ports.Contains(backend.Port()) && (drained.sameHost(target) || drained.Addr == backend.Addr())
	})
}

func (t Target) sameHost(o Target) bool {
	return strings.EqualFold(t.Host, o.Host) || t.Addr.IsValid() && t.Addr == o.Addr
}
