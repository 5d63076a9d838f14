package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/tool/remote"
)

// maxListed is how many items of a long list a finding names.
const maxListed = 5

// Standalone checks routes by what their edges say, with no cluster to compare that with.
type Standalone struct {
	options Options
	typed   string // a route's name, PORT or PROTO/PORT
	edges   []edge // each with only the routes that are meant

	sharedByName map[uint16]bool // the ports on which other servers have names
}

var standaloneStages = []struct {
	name string
	run  func(*Standalone, context.Context) Finding
}{
	{"edge is ready", (*Standalone).edgeIsReady},
	{"route listens", (*Standalone).routeListens},
	{"backends are alive", (*Standalone).backendsAreAlive},
	{ticketStage, (*Standalone).ticketIsValid},
	{"traffic passes", (*Standalone).trafficPasses},
	{"drops", (*Standalone).drops},
}

// ReadStandalone reads the routes that typed names from the edges at --admin, or from the relay on this
// machine if there is no cluster. It returns nil if there is a cluster to find the edges in.
func ReadStandalone(ctx context.Context, o Options, typed string) (*Standalone, error) {
	clients, err := o.Remote.WithoutCluster()
	if err != nil || clients == nil {
		return nil, err
	}
	s := &Standalone{options: o, typed: typed, sharedByName: map[uint16]bool{}}
	for _, client := range clients {
		s.edges = append(s.edges, edge{client: remote.Edge{Client: client}})
	}
	s.edges = readEdges(ctx, "", s.edges, false)
	isName := slices.ContainsFunc(s.edges, func(e edge) bool {
		return slices.ContainsFunc(e.routes, func(r api.Route) bool { return r.Name == typed })
	})
	for i := range s.edges {
		s.edges[i].routes = slices.DeleteFunc(s.edges[i].routes, func(r api.Route) bool {
			port := strconv.Itoa(int(r.Port))
			other := r.Name != typed && (isName || typed != port && typed != r.Protocol+"/"+port)
			if other && len(r.Names) > 0 {
				s.sharedByName[r.Port] = true
			}
			return other
		})
	}
	return s, nil
}

// Static reports whether an edge has such a route from a flag or a file. A cluster knows nothing of it.
func (s *Standalone) Static() bool {
	return slices.ContainsFunc(s.edges, func(e edge) bool {
		return slices.ContainsFunc(e.routes, func(r api.Route) bool { return r.Static })
	})
}

// Run is like the package's Run.
func (s *Standalone) Run(ctx context.Context, found func(Finding)) (Report, error) {
	report := Report{Server: printable(s.typed), Result: Passed}
	s.keepTicketsServer()
	if names := s.names(); len(names) > 1 && slices.ContainsFunc(s.routes(), func(r api.Route) bool { return r.Kind != "" }) {
		return report, fmt.Errorf("%d servers share the port %s, so name one, such as %q", len(names), s.typed, names[:min(len(names), maxListed)])
	}
	for _, stage := range standaloneStages {
		if stage.name == ticketStage && s.options.Ticket == nil && !needsTickets(s.serving()) {
			continue
		}
		f := stage.run(s, ctx).printable()
		if ctx.Err() != nil {
			return report, fmt.Errorf("stopped at %q", stage.name)
		}
		f.Stage = stage.name
		found(f)
		if report.add(f); f.Result == Failed || len(s.serving()) == 0 {
			break
		}
	}
	return report, nil
}

// serving returns the edges that take new players.
func (s *Standalone) serving() []edge {
	return slices.DeleteFunc(slices.Clone(s.edges), func(e edge) bool { return e.err != nil || !e.status.Ready || e.status.Draining })
}

func (s *Standalone) routes() (all []api.Route) {
	for _, e := range s.serving() {
		all = append(all, e.routes...)
	}
	return all
}

func (s *Standalone) names() []string {
	names := map[string]bool{}
	for _, r := range s.routes() {
		names[r.Name] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// describe names a route as --forward does, and its edge if there are several.
func (s *Standalone) describe(e edge, r api.Route) string {
	text := r.Protocol + "/" + route.Key{Addr: r.Address, Port: r.Port}.Listen()
	if len(s.edges) > 1 {
		text += " on " + e.client.Name
	}
	return text
}

func (s *Standalone) edgeIsReady(context.Context) Finding {
	var findings []Finding
	for _, e := range s.edges {
		switch name := e.client.Name; {
		case errors.Is(e.err, syscall.ECONNREFUSED) && len(s.options.Remote.Admin) == 0:
			findings = append(findings, failed("no relay listens on %s, and no cluster is configured", name).
				fix("start the relay, or pass --admin with its admin port; for a cluster, pass --kubeconfig or set KUBECONFIG"))
		case errors.Is(e.err, syscall.ECONNREFUSED):
			findings = append(findings, failed("no relay listens on %s", name).fix("start it, or correct --admin"))
		case errors.Is(e.err, api.ErrRefused):
			findings = append(findings, unknown("%s doesn't show its routes to this host", name).fix("run the check on the edge's host, or list this one in its --admin-allow"))
		case e.err != nil:
			findings = append(findings, unknown("%v", e.err).fix("see that --admin is the admin port of an edge that runs"))
		case e.status.Draining:
			findings = append(findings, failed("%s is draining, and is about to stop", name).fix("start another edge, or check the one that has replaced it"))
		case !e.status.Ready:
			findings = append(findings, failed("%s isn't ready", name).fix("its log says what it waits for"))
		default:
			findings = append(findings, warnOfProcess(passed("%s, version %s", name, e.status.Version), e))
		}
	}
	f := worstOf(findings)
	if f.Result == Failed && len(s.serving()) > 0 { // players get through the others
		f.Result = Degraded
	}
	return f
}

func (s *Standalone) routeListens(context.Context) Finding {
	var ports []string
	for _, e := range s.serving() {
		if len(e.routes) == 0 {
			return failed("%s has no route with that name or port", e.client.Name).
				fix("`relay status` lists its routes, and says if it has refused its config file")
		}
		for _, r := range e.routes {
			switch where := s.describe(e, r); {
			case r.State == "failed" && lacksCertificates(&r):
				return failed("%s has failed: %s", where, r.Error).fix(fixNoCertificate)
			case r.State == "failed":
				return failed("%s has failed: %s", where, r.Error).fix("stop whatever else has that port, or move the route; the edge tries again every second")
			case r.State == "closed":
				return failed("%s is closed", where).fix("its server is isolated or not yet allocated: check it through its cluster, with --kubeconfig")
			case r.AdmitsNobody:
				return failed("%s admits nobody: an allow list is empty, two have no network in common, or a deny list has every address", where).
					fix("look at allow and deny, on the route and the edge")
			default:
				ports = append(ports, where)
			}
		}
	}
	return warnOfTCPPath(warnOfCertificates(passed("%s", formatList(ports)), s.serving()), s.serving())
}

// drops never fails, since a public port always drops some junk. It warns of the drops during the check.
func (s *Standalone) drops(ctx context.Context) Finding {
	before, total, recent := s.serving(), map[string]uint64{}, map[string]uint64{}
	type id struct {
		name, protocol string
		listener       netip.AddrPort
	}
	idOf := func(r api.Route) id { return id{r.Name, r.Protocol, netip.AddrPortFrom(r.Address, r.Port)} }
	for i, e := range readEdges(ctx, "", before, false) {
		if e.err != nil {
			return unknown("%v", e.err).fix("check again")
		}
		earlier := map[id]api.Route{}
		for _, r := range before[i].routes {
			earlier[idOf(r)] = r
		}
		for _, r := range e.routes {
			old, meant := earlier[idOf(r)]
			if !meant {
				continue
			}
			delete(r.Drops, "no_ticket") // turning strangers away is what a lock is for, and a probe may have been one
			for reason, n := range r.Drops {
				if total[reason] += n; n != old.Drops[reason] {
					recent[reason] += increase(old.Drops[reason], n)
				}
			}
		}
	}
	switch {
	case len(total) == 0:
		return passed("none")
	case len(recent) == 0:
		return passed("none during the check, and before it %s", formatDrops(total))
	}
	return finding(Degraded, "in all, %s", formatDrops(total)).warn("during the check the edge dropped %s", formatDrops(recent))
}

func formatList(items []string) string {
	text := strings.Join(items[:min(len(items), maxListed)], ", ")
	if more := len(items) - maxListed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
