package client

import (
	"errors"
	"fmt"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/route/codec"
	"gameserver.relay/relay/internal/xds/resource"
)

// update is the effect of one response.
type update struct {
	refused                map[string]error
	subscribe, unsubscribe []string // EDS names

	changed       map[route.Key]bool
	wasSubscribed map[string]bool // for each EDS name of a cluster that has changed
}

var errTooMany = fmt.Errorf("the edge holds its limit of %d resources of this type", resource.MaxCount)

// apply puts a response in the cache, and the routes that it changes in the sink.
// A refused resource keeps its last good version, and the others still take effect.
func (c *cache) apply(response *resource.Response) *update {
	u := &update{refused: map[string]error{}, changed: map[route.Key]bool{}, wasSubscribed: map[string]bool{}}
	typeURL := response.GetTypeUrl()
	set := map[string]setter{resource.ListenerType: c.setListener, resource.ClusterType: c.setCluster, resource.EndpointType: c.setEndpoints}[typeURL]
	if set == nil {
		u.refused[typeURL] = errors.New("this type of resource is not supported")
		return u
	}
	versions := c.versions[typeURL]
	for _, name := range response.GetRemovedResources() {
		_ = set(u, name, nil) // a removal can't fail
		delete(versions, name)
	}
	for _, r := range listsFirst(response.GetResources()) {
		name := r.GetName()
		if r.GetResource() == nil || r.GetTtl() != nil {
			u.refused[name] = errors.New("resources with a TTL or no body are not supported")
		} else if _, held := versions[name]; !held && len(versions) >= resource.MaxCount {
			u.refused[name] = errTooMany
		} else if err := set(u, name, r.GetResource()); err != nil {
			u.refused[name] = err
		} else if typeURL != resource.EndpointType || c.clustersByEDSName[name] != nil {
			versions[name] = r.GetVersion()
		}
	}
	c.updateSink(u)
	c.updateSubscriptions(u)
	if typeURL == resource.ListenerType {
		c.refuseUnserved(u, response.GetResources())
	}
	return u
}

// listsFirst puts shared lists before the listeners that refer to them.
func listsFirst(resources []*resource.Resource) []*resource.Resource {
	var lists, others []*resource.Resource
	for _, r := range resources {
		if codec.IsList(r.GetName()) {
			lists = append(lists, r)
		} else {
			others = append(others, r)
		}
	}
	return append(lists, others...)
}

// updateSink joins each changed listener with its cluster and endpoints.
func (c *cache) updateSink(u *update) {
	var change route.Change
	for key := range u.changed {
		name, ok := c.listenerByKey[key]
		if !ok {
			change.Remove = append(change.Remove, key)
			continue
		}
		r := c.listeners[name]
		cluster := c.clusters[r.Owner]
		if cluster.EDSName != "" {
			cluster.Endpoints = c.endpoints[cluster.EDSName]
		}
		change.Set = append(change.Set, cluster.Complete(r))
	}
	if !change.Empty() {
		c.sink.Apply(change)
	}
}

func (c *cache) updateSubscriptions(u *update) {
	for name, before := range u.wasSubscribed {
		if now := c.clustersByEDSName[name] != nil; now && !before {
			u.subscribe = append(u.subscribe, name)
		} else if before && !now {
			u.unsubscribe = append(u.unsubscribe, name)
			delete(c.endpoints, name)
			delete(c.versions[resource.EndpointType], name)
		}
	}
}

// refuseUnserved refuses the listeners that the sink can't open, or that lack their certificates.
// They stay in the cache, since the sink keeps trying and a certificate may yet come.
func (c *cache) refuseUnserved(u *update, listeners []*resource.Resource) {
	for _, l := range listeners {
		name := l.GetName()
		r, isRoute := c.listeners[name]
		if !isRoute || u.refused[name] != nil {
			continue
		}
		err := c.checkHasPair(&r)
		if bindErr := c.sink.Err(r.Key); bindErr != nil {
			err = fmt.Errorf("can't listen: %w", bindErr)
		}
		if err != nil {
			u.refused[name] = err
			c.versions[resource.ListenerType][name] = "" // so that the next controller sends it again, and gets this NACK too
		}
	}
}
