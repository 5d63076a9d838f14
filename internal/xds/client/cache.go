package client

import (
	"fmt"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/types/known/anypb"

	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/route/codec"
	"gameserver.relay/relay/internal/xds/resource"
)

// cache holds the resources that the edge has accepted, by name. Its indexes find
// the routes that a resource is part of, so the cost of a change doesn't grow with the table.
type cache struct {
	sink    route.Sink
	kinds   []route.Kind
	onPeers func(route.Peers) // nil if the edge hasn't asked for them
	onBans  func(route.Bans)  // likewise
	pairs   *keypair.Supplied // likewise

	getsBans atomic.Bool // the only field that other goroutines read

	listeners map[string]route.Route
	lists     codec.Lists
	clusters  map[string]resource.Cluster
	endpoints map[string]resource.Endpoints
	versions  map[string]map[string]string // by type URL, and then by name

	listenerByKey      map[route.Key]string
	listenersByCluster index
	clustersByEDSName  index
}

func newCache(sink route.Sink, kinds []route.Kind) *cache {
	return &cache{
		sink: sink, kinds: kinds,
		listeners: map[string]route.Route{}, lists: codec.Lists{}, clusters: map[string]resource.Cluster{}, endpoints: map[string]resource.Endpoints{},
		versions:      map[string]map[string]string{resource.ListenerType: {}, resource.ClusterType: {}, resource.EndpointType: {}},
		listenerByKey: map[route.Key]string{}, listenersByCluster: index{}, clustersByEDSName: index{},
	}
}

// hasAllEndpoints reports whether the control plane has answered every EDS subscription.
func (c *cache) hasAllEndpoints() bool { return len(c.endpoints) == len(c.clustersByEDSName) }

// index maps a name to the names of the resources that refer to it.
type index map[string][]string

func (x index) add(to, from string) {
	if to != "" {
		x[to] = append(x[to], from)
	}
}

func (x index) remove(to, from string) {
	if x[to] = slices.DeleteFunc(x[to], func(name string) bool { return name == from }); len(x[to]) == 0 {
		delete(x, to)
	}
}

// A setter adds or replaces one resource, or removes it if packed is nil.
type setter func(u *update, name string, packed *anypb.Any) error

func (c *cache) setListener(u *update, name string, packed *anypb.Any) (err error) {
	if codec.IsList(name) {
		return c.setList(name, packed)
	}
	if pairName, ok := resource.PairName(name); ok {
		return c.setPair(pairName, packed)
	}
	if name == resource.PeersName && c.onPeers != nil {
		return c.setPeers(packed)
	}
	if name == resource.BansName && c.onBans != nil {
		return c.setBans(packed)
	}
	var r route.Route
	if packed != nil {
		if r, err = resource.DecodeListener(packed, c.lists); err != nil {
			return err
		}
		if err := checkPairNames(&r); err != nil {
			return err
		}
		if r.Kind != route.Plain && !slices.Contains(c.kinds, r.Kind) {
			return fmt.Errorf("kind %.60q is unknown to this release", r.Kind)
		}
		if other, taken := c.listenerByKey[r.Key]; taken && other != name {
			return fmt.Errorf("listener %.200q has %s already", other, r.Key)
		}
	}
	if old, ok := c.listeners[name]; ok {
		delete(c.listeners, name)
		delete(c.listenerByKey, old.Key)
		c.listenersByCluster.remove(old.Owner, name)
		u.changed[old.Key] = true
	}
	if packed != nil {
		c.listeners[name], c.listenerByKey[r.Key], u.changed[r.Key] = r, name, true
		c.listenersByCluster.add(r.Owner, name)
	}
	return nil
}

// setList changes no route, because a list is named after its content.
func (c *cache) setList(name string, packed *anypb.Any) error {
	if packed == nil {
		delete(c.lists, name)
		return nil
	}
	return resource.DecodeList(name, packed, c.lists)
}

// setPeers ignores a removal, which comes from a controller that doesn't know the peers, such as
// an older one during a rollback. Moved sessions would end without them.
func (c *cache) setPeers(packed *anypb.Any) error {
	if packed == nil {
		return nil
	}
	peers, err := resource.DecodePeers(packed)
	if err == nil {
		c.onPeers(peers)
	}
	return err
}

func (c *cache) setCluster(u *update, name string, packed *anypb.Any) (err error) {
	var cluster resource.Cluster
	if packed != nil {
		if cluster, err = resource.DecodeCluster(packed); err != nil {
			return err
		}
	}
	old := c.clusters[name]
	for _, edsName := range []string{old.EDSName, cluster.EDSName} {
		if _, seen := u.wasSubscribed[edsName]; !seen {
			u.wasSubscribed[edsName] = c.clustersByEDSName[edsName] != nil
		}
	}
	c.clustersByEDSName.remove(old.EDSName, name)
	c.clustersByEDSName.add(cluster.EDSName, name)
	if c.clusters[name] = cluster; packed == nil {
		delete(c.clusters, name)
	}
	c.markRoutesOf(u, name)
	return nil
}

func (c *cache) setEndpoints(u *update, name string, packed *anypb.Any) (err error) {
	if c.clustersByEDSName[name] == nil { // it was sent before the control plane saw the unsubscription
		return nil
	}
	var endpoints resource.Endpoints
	if packed != nil {
		if endpoints, err = resource.DecodeEndpoints(packed); err != nil {
			endpoints = c.endpoints[name] // a refused answer still counts for hasAllEndpoints
		}
	}
	c.endpoints[name] = endpoints
	for _, cluster := range c.clustersByEDSName[name] {
		c.markRoutesOf(u, cluster)
	}
	return err
}

func (c *cache) markRoutesOf(u *update, cluster string) {
	for _, listener := range c.listenersByCluster[cluster] {
		u.changed[c.listeners[listener].Key] = true
	}
}
