package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/inspect"
	"gameserver.relay/relay/internal/discovery"
)

// refusalFixes has the advice for each Event reason with which the controller refuses a port.
var refusalFixes = map[string]string{
	event.ReasonPoolFull:         "widen pools.{pool}.ports (--ports), or wait for a port to end its quarantine: {kubectl} get relayports",
	event.ReasonPortTaken:        "ask for another in gameserver.relay/public-port, or see who has it: {kubectl} get relayports",
	event.ReasonNamespaceRefused: "add {games} to pools.{pool}.namespaces, or use another pool",
	event.ReasonNamespaceFull:    "raise the cap in pools.{pool}.namespaces or pools.{pool}.maxPortsPerNamespace, or end some of the namespace's servers",
	event.ReasonBudgetSpent:      "take the tokens that are no longer needed off the servers, or end some: more ports won't help",
	event.ReasonNameTaken:        "give it a name that is neither another server's nor above or below one, or put {namespace} and {name} in pools.{pool}.nameTemplate. These are in use: {kubectl} get relayroutes",
	event.ReasonInvalidOption:    "correct that: {edit}",
}

func (c *checker) portAllocated(ctx context.Context) Finding {
	f, has := c.port(ctx)
	published := c.server.Published.Endpoint != ""
	if has && published {
		if bad, ok := c.invalidOption(); ok {
			f = f.warn("%s, so the server goes on with its last good options; %s", bad.Detail, bad.Fix)
		}
		return f
	}
	// A port that isn't published may be a shared port or the pool's only one, and still be
	// refused to this server.
	if bad, ok := c.invalidOption(); ok {
		return bad
	}
	if portRefusal, ok := c.portRefusal(); ok && !published && (!has || len(c.install.ports) == 0 && c.dedicated == nil || c.sharesPort()) && !c.hasNoLeader(ctx) {
		return portRefusal
	}
	if refusal, ok := c.certificateRefusal(); ok && !published && !c.hasNoLeader(ctx) {
		return refusal
	}
	// The same Event is recorded for a server that has its port and waits for an agent. A later stage explains that.
	if e, refused := c.lastWarning(event.ReasonAgentUnavailable); refused && (!has && c.install.portsErr == nil || c.agentsAreOff()) {
		return failed("%s", formatEvent(e)).fix("%s", c.turnOnAgentsFix())
	}
	if has {
		return f
	}
	return c.noPort(ctx)
}

// port describes the server's public port, if it has one.
func (c *checker) port(ctx context.Context) (f Finding, has bool) {
	if len(c.install.ports) > 0 {
		var ports []string
		for _, p := range c.install.ports {
			ports = append(ports, fmt.Sprintf("%d for its port %d", p.Port, p.Target))
		}
		if c.sharesPort() {
			ports = append(ports, "shared")
		} else if c.install.ports[0].Fixed {
			ports = append(ports, "fixed")
		}
		return passed("%s", strings.Join(ports, ", ")), true
	}
	if c.dedicated != nil {
		return passed("its own ports, on the dedicated Service %s", c.dedicated.Name), true
	}
	if r := c.anyRoute(ctx); r != nil && r.Kind != "" {
		return passed("%d, which the pool's servers share by %s", r.Port, r.Kind), true
	} else if r != nil && c.install.portsErr != nil {
		return passed("%d, going by the edges", r.Port), true
	}
	if kind := c.routedBy(ctx); kind != "" {
		return passed("the pool's one port, which its servers share by %s", kind), true
	}
	return f, false
}

// routedBy returns "token", "name" or "ticket" if the pool is known to have one port for all.
func (c *checker) routedBy(ctx context.Context) string {
	pool, _ := c.install.settings.pool(c.pool)
	switch r := c.anyRoute(ctx); {
	case r != nil:
		return r.Kind
	case pool.TokenSize > 0:
		return "token"
	case pool.NameTemplate != "":
		return "name"
	case pool.Tickets && pool.hasOnePort():
		return "ticket"
	}
	return ""
}

// invalidOption validates the annotations itself, since an Event may be out of date.
func (c *checker) invalidOption() (Finding, bool) {
	if c.server.ConfigError != nil {
		return failed("%v", c.server.ConfigError).fix("correct it in the GameServerSet %s, and delete the Pod", c.server.KruiseSet), true
	}
	name, err := inspect.InvalidOption(c.server.Server)
	return failed("annotation %s%s: %v", discovery.Prefix, name, err).
		fix("correct it, or remove it: %s", c.andTemplate(c.kubectl("annotate", discovery.Prefix+name+"-"))), err != nil
}

func (c *checker) portRefusal() (Finding, bool) {
	e, ok := c.lastWarning(slices.Collect(maps.Keys(refusalFixes))...)
	if e.Reason == event.ReasonInvalidOption && strings.Contains(e.Message, portsAnnotation) { // only an Event's message says which option
		annotate := c.kubectl("annotate", "--overwrite", portsAnnotation+"=PORTS")
		return failed("%s", formatEvent(e)).fix("list the players' ports, by name or as in 7777/udp,7778/tcp: %s", c.andTemplate(annotate)), true
	}
	fill := strings.NewReplacer("{pool}", c.pool, "{kubectl}", c.install.kubectl(), "{edit}", c.andTemplate(c.kubectl("edit")), "{games}", c.Server.Namespace)
	return failed("%s", formatEvent(e)).fix("%s", fill.Replace(refusalFixes[e.Reason])), ok
}

// noPort explains a server that has been neither given a port nor refused one.
func (c *checker) noPort(ctx context.Context) Finding {
	_, waiting := c.lastWarning(event.ReasonNoAddress)
	switch unreadable := cmp.Or(c.install.portsErr, c.dedicatedErr); {
	case apierrors.IsNotFound(c.install.portsErr):
		return failed("the cluster has no RelayPort CRD").fix("install the chart, or apply its files/crd.yaml")
	case waiting:
		return skipped("ports are handed out once the load balancer has an address")
	case c.install.portsErr != nil || unreadable != nil && c.server.Published.Endpoint != "":
		return unknown("%v", unreadable).fix("%s", c.install.accessFix())
	case c.server.PortsPending:
		return failed("Agones has yet to number its Passthrough ports").fix("see what it waits for: %s", c.kubectl("describe"))
	case c.server.Published.Endpoint != "" && c.install.settings == nil && !c.allEdgesRead(ctx):
		return unknown("it has no RelayPort, which is right only in a pool that routes by token, name or ticket")
	}
	f := failed("it has no port, and no controller has said why")
	if c.install.settings == nil && !c.hasNoLeader(ctx) {
		f = f.note("an install leaves a server alone unless it has the pool %.63q, watches %s, and serves this kind (--agones, --kruise, --pods)", c.pool, c.Server.Namespace)
	}
	return c.explainNotReconciled(ctx, f)
}
