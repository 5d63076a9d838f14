package discovery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"gameserver.relay/relay/internal/route"
)

// networkStatus is the annotation from which OpenKruiseGame reads a Pod's addresses.
type networkStatus struct {
	Internal []networkAddress `json:"internalAddresses,omitempty"`
	External []networkAddress `json:"externalAddresses,omitempty"`
	State    string           `json:"currentNetworkState"`
}

type networkAddress struct {
	IP       string        `json:"ip"`
	Ports    []networkPort `json:"ports"`
	EndPoint string        `json:"endPoint,omitempty"`
}

type networkPort struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Port     uint16 `json:"port"`
}

// kruiseStatus returns a Pod's network-status annotation. Like the built-in plugins, it names each
// port by its declared number, which is how readers pair an external port with an internal one.
func kruiseStatus(pod Pod, endpoints []Endpoint, ready bool) string {
	status := networkStatus{State: "NotReady"}
	add := func(list *[]networkAddress, host string, p networkPort) {
		a := networkAddress{IP: host}
		if _, err := netip.ParseAddr(host); err != nil { // a host name, or anything with a path
			a = networkAddress{EndPoint: host}
		}
		i := slices.IndexFunc(*list, func(b networkAddress) bool { return a.IP == b.IP && a.EndPoint == b.EndPoint })
		if i < 0 {
			i, *list = len(*list), append(*list, a)
		}
		if ports := &(*list)[i].Ports; !slices.Contains(*ports, p) {
			*ports = append(*ports, p)
		}
	}
	for _, e := range endpoints {
		add(&status.External, e.Address+e.Path, networkPort{fmt.Sprint(e.Target), e.Protocol, e.Port})
		for _, ip := range pod.IPs {
			add(&status.Internal, ip.String(), networkPort{fmt.Sprint(e.Target), e.Protocol, e.PodPort})
		}
	}
	if ready {
		status.State = "Ready"
	}
	text, _ := json.Marshal(status) // strings and numbers can't fail
	return string(text)
}

// kruiseStatusHas reports whether a network-status annotation lists an endpoint. If it doesn't,
// another plugin may have written it.
func kruiseStatusHas(text, endpoint string) bool {
	var status networkStatus
	if text == "" || endpoint == "" || DecodeJSON(text, maxOutputLength, &status, "a network status") != nil {
		return false
	}
	return slices.ContainsFunc(status.External, func(a networkAddress) bool {
		return slices.ContainsFunc(a.Ports, func(p networkPort) bool {
			host, path := route.SplitName(cmp.Or(a.IP, a.EndPoint))
			return net.JoinHostPort(host, fmt.Sprint(p.Port))+path == endpoint
		})
	})
}
