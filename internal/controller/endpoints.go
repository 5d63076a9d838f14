package controller

import (
	"encoding/json"
	"net"
	"slices"
	"strconv"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

const loadBalancerAddress = "LoadBalancer"

// endpoint is an entry of the endpoints annotation.
type endpoint struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Address  string `json:"address"`
	Port     uint16 `json:"port"`
}

// publication returns what a server that has its ports should say.
func publication(s *discovery.Server, ports []discovery.Port, own []claim, addresses []string) discovery.Published {
	var endpoints []endpoint
	for _, p := range ports {
		i := slices.IndexFunc(own, func(c claim) bool { return c.target == p.Number })
		for _, address := range addresses {
			endpoints = append(endpoints, endpoint{p.Name, p.Protocol.Upper(), address, own[i].port})
		}
	}
	list, _ := json.Marshal(endpoints) // strings and numbers can't fail
	return discovery.Published{
		Endpoint:  net.JoinHostPort(endpoints[0].Address, strconv.Itoa(int(endpoints[0].Port))),
		Endpoints: string(list),
		Ready:     "true",
		Addresses: statusAddresses(s, addresses),
	}
}

// statusAddresses returns the server's status.addresses with an entry for each
// of addresses, and none for any other that its annotation names.
func statusAddresses(s *discovery.Server, addresses []string) []discovery.Address {
	published := publishedEndpoints(s)
	list := slices.DeleteFunc(slices.Clone(s.Published.Addresses), func(a discovery.Address) bool {
		return a.Type == loadBalancerAddress && !slices.Contains(addresses, a.Address) &&
			slices.ContainsFunc(published, func(e endpoint) bool { return e.Address == a.Address })
	})
	for _, address := range addresses {
		if a := (discovery.Address{Type: loadBalancerAddress, Address: address}); !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	return list
}

// publishedEndpoints reads the annotation back. It proves nothing: it only
// tells which of the ports that a server does own its players may know.
func publishedEndpoints(s *discovery.Server) []endpoint {
	var endpoints []endpoint
	if json.Unmarshal([]byte(s.Published.Endpoints), &endpoints) != nil {
		return nil
	}
	return endpoints
}

func publishedPorts(s *discovery.Server) []uint16 {
	var ports []uint16
	for _, e := range publishedEndpoints(s) {
		ports = append(ports, e.Port)
	}
	return ports
}

// truthful reports whether every endpoint that a server publishes leads to it.
func truthful(s *discovery.Server, own []claim, fronts []front) bool {
	host, number, _ := net.SplitHostPort(s.Published.Endpoint)
	port, _ := route.ParsePort(number)
	for _, e := range append(publishedEndpoints(s), endpoint{Address: host, Port: port}) {
		if !slices.ContainsFunc(own, func(c claim) bool { return c.port == e.Port }) || !slices.Contains(addressesOf(fronts, e.Port), e.Address) {
			return false
		}
	}
	return true
}
