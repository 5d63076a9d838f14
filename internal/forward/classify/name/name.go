// Package name classifies connections by the server name that the client sends
// first: TLS's SNI, HTTP's host and path, or the address in a Minecraft handshake.
package name

import (
	"errors"
	"io"
	"strings"

	"gameserver.relay/relay/internal/forward/classify"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/preread"
)

// Kind chooses the route that has the most specific name.
var Kind = classify.Kind{TCP: func(*route.Route) classify.Stream { return classifier{} }}

type classifier struct{}

func (classifier) Classify(b []byte, routed func(string) bool) (classify.Result, error) {
	name, err := preread.Parse(b)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return classify.Result{}, err
	case err != nil && routed(route.DefaultName): // a protocol that has no name
		return classify.Result{Match: route.DefaultName}, nil
	case err != nil:
		return classify.Result{}, err
	case name.TLS:
		return matchHello(name.Host, routed)
	}
	return match(name, routed)
}

// ClassifyDecrypted takes the host from the handshake and not from the request, since that is the one whose certificate the client has seen.
func (classifier) ClassifyDecrypted(serverName string, b []byte, routed func(string) bool) (classify.Result, error) {
	name, err := preread.ParseDecrypted(serverName, b)
	if err != nil {
		return classify.Result{}, err
	}
	result, err := match(name, routed)
	result.SingleRequest = true
	return result, err
}

func match(name preread.Name, routed func(string) bool) (classify.Result, error) {
	for match := range name.Matches() {
		if routed(match) {
			// A client that keeps its connection is likely to ask for another path, and only
			// a proxy for another host. So only a match by host allows keep-alive.
			return classify.Result{Match: match, HTTP: name.HTTP, SingleRequest: strings.Contains(match, "/")}, nil
		}
	}
	return classify.Result{Asked: name.Host + name.Path}, classify.ErrNoRoute
}

// matchHello has the order of match, though the path is still unknown.
func matchHello(serverName string, routed func(string) bool) (classify.Result, error) {
	for host := range route.CoveringHosts(serverName) {
		for _, match := range []string{classify.AnyPath(host), host} {
			if routed(match) {
				return classify.Result{Match: match}, nil
			}
		}
	}
	return classify.Result{Match: route.DefaultName, Asked: serverName}, nil
}
