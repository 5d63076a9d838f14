package bymatch

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/expose"
	"gameserver.relay/relay/internal/controller/match"
	"gameserver.relay/relay/internal/controller/publish"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// eventsTimeout is short, because no edge is served meanwhile.
const eventsTimeout = 3 * time.Second

// refusedTokens returns the servers that an earlier leader has told that another server has their token.
//
// It is for taking over from v0.2.0, which wrote no RelayRoutes and left only its Events. Those have one reason
// for a token that is taken and for one that is malformed, so only the message tells them apart.
func (st *Strategy) refusedTokens(ctx context.Context, servers []*discovery.Server) map[types.UID]bool {
	if !slices.ContainsFunc(servers, st.hasUnrecordedTokens) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, eventsTimeout)
	defer cancel()
	install, refused := st.env.Install, map[types.UID]bool{}
	for _, namespace := range install.Scopes() {
		events, err := install.Core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=" + event.ReasonTokenRefused})
		if err != nil {
			install.Log.Warn("can't list Events, so a token that two servers ask for and no RelayRoute has goes to the older allocation", "namespace", namespace, "error", err)
			continue
		}
		for _, e := range events.Items {
			// Tenants can write Events too, so one counts only against a server of its own namespace.
			s, _ := st.env.Cluster.Get(discovery.Key{Namespace: e.Namespace, Name: e.InvolvedObject.Name})
			if s != nil && s.UID == e.InvolvedObject.UID && strings.Contains(e.Message, match.TokensTaken) {
				refused[s.UID] = true
			}
		}
	}
	return refused
}

func (st *Strategy) hasUnrecordedTokens(s *discovery.Server) bool {
	restored, _ := st.registry.Get(s.Key)
	return restored.Granted == nil && s.Phase >= discovery.Allocated && s.Tokens != "" && st.env.Pools[s.Pool].Kind == route.ByToken
}

// isUnrecorded reports whether a server may have players, though it has neither a route, old, nor a RelayPort.
func isUnrecorded(s *expose.Snapshot, old match.Server) bool {
	return old.Pool == "" && len(s.Allocations) == 0 && s.Server.Published.Ready != ""
}

// desired returns what a server asks for, as far as it can be served.
//
// v0.2.0 ignored OpenKruiseGame's parameters for TLS. If those are refused now, a server that it has
// published has no last valid options to keep. So it goes on without TLS, as its players know it.
func (st *Strategy) desired(s *expose.Snapshot, old match.Server) expose.Desired {
	desired, err := st.env.Desired(s)
	if err == nil || !isUnrecorded(s, old) || !publishesPlainText(s) {
		return desired
	}
	plain := *s
	plain.Server = new(*s.Server)
	plain.Server.TLSHosts, plain.Server.Options = nil, map[string]string{}
	maps.Copy(plain.Server.Options, s.Server.Options)
	plain.Server.Options["tls-secret"] = "off"
	desired, _ = st.env.Desired(&plain)
	return desired
}

// publishesPlainText reports whether a server is published on its pool's port, and no TLS was ended for it there.
// Its URL tells that, unless tls-alpn has left it without one.
func publishesPlainText(s *expose.Snapshot) bool {
	if s.Server.Options["tls-alpn"] != "" || s.Pool.Defaults.Route.ALPN != "" {
		return false
	}
	return slices.ContainsFunc(publish.Endpoints(s.Server), func(e discovery.Endpoint) bool {
		return e.Port == s.Pool.Ports.First && !strings.HasPrefix(e.URL, "wss:")
	})
}
