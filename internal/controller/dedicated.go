package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/discovery"
)

const (
	// dedicatedLabel has a hash of the install's namespace and name, since two installs may watch one namespace.
	dedicatedLabel = discovery.Prefix + "dedicated-by"

	// hadAddressAnnotation tells an address that is lost from one that has yet to
	// come. The server's own annotations may be copies, and prove nothing.
	hadAddressAnnotation = discovery.Prefix + "had-address"

	// isolatedLabel is on no Pod, so a Service that selects it leads nowhere.
	isolatedLabel, isolatedValue = discovery.Prefix + "isolated", "selects-nothing"
)

// dedicatedService is a LoadBalancer Service that leads straight to one server. The zero value is none.
type dedicatedService struct {
	service
	server     discovery.Key
	serverUID  types.UID
	numbers    []uint16
	hadAddress bool
	isolated   bool
}

// dedicatedServices is the install's, as the cluster has them.
type dedicatedServices struct {
	install   string
	informers map[string]*discovery.Informer[dedicatedService] // by namespace; none unless a pool allows them
	addressed sync.Map                                         // discovery.Key to the types.UID that has had an address, should its Service be deleted
}

func (c *Controller) watchDedicated() *dedicatedServices {
	o := &c.options
	ds := &dedicatedServices{install: shortHash(o.Namespace + "/" + o.Name), informers: map[string]*discovery.Informer[dedicatedService]{}}
	if !slices.ContainsFunc(o.Pools, func(p Pool) bool { return p.Dedicated != nil }) {
		return ds
	}
	for _, namespace := range o.Scopes() {
		ds.informers[namespace] = discovery.NewInformer(o.Core.Services(namespace), discovery.Watch[*corev1.Service, dedicatedService]{
			Resource: "services",
			Selector: dedicatedLabel + "=" + ds.install,
			Reduce:   reduceDedicated,
			Changed:  func(_ discovery.Key, s dedicatedService, _ bool) { c.queue.Add(s.server) },
			Log:      o.Log,
		})
	}
	return ds
}

func reduceDedicated(s *corev1.Service) dedicatedService {
	out := dedicatedService{service: reduceService("", s), hadAddress: s.Annotations[hadAddressAnnotation] != ""}
	out.isolated = s.Spec.Selector[isolatedLabel] == isolatedValue
	if len(s.OwnerReferences) > 0 {
		out.server, out.serverUID = discovery.Key{Namespace: s.Namespace, Name: s.OwnerReferences[0].Name}, s.OwnerReferences[0].UID
	}
	for _, p := range s.Spec.Ports {
		out.numbers = append(out.numbers, uint16(p.Port))
	}
	if out.deleting {
		out.addresses = nil
	}
	return out
}

func shortHash(text string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(text))) }

// dedicatedName is valid for a Service whatever the server's is.
func dedicatedName(key discovery.Key) string {
	return fmt.Sprintf("relay-%.45s-%s", strings.ReplaceAll(key.Name, ".", "-"), shortHash(key.Name))
}

func (ds *dedicatedServices) synced() bool {
	for namespace, informer := range ds.informers {
		if !informer.Synced() && (namespace == metav1.NamespaceAll || !informer.Forbidden()) {
			return false
		}
	}
	return true
}

// get returns the Service that has a server's name, which may be an earlier server's.
func (ds *dedicatedServices) get(key discovery.Key) dedicatedService {
	informer := cmp.Or(ds.informers[metav1.NamespaceAll], ds.informers[key.Namespace])
	if informer == nil {
		return dedicatedService{}
	}
	return informer.Get(discovery.Key{Namespace: key.Namespace, Name: dedicatedName(key)})
}

func (ds *dedicatedServices) of(v view) dedicatedService {
	if s := ds.get(v.key); s.serverUID == v.server.UID {
		return s
	}
	return dedicatedService{}
}

func (ds *dedicatedServices) hadAddress(v view, s dedicatedService) bool {
	if s.hadAddress || s.addresses != nil {
		ds.addressed.Store(v.key, v.server.UID)
	}
	uid, _ := ds.addressed.Load(v.key)
	return uid == v.server.UID
}

func (s dedicatedService) doors() (doors []door) {
	for _, number := range s.numbers {
		doors = append(doors, door{target: number, port: number, addresses: s.addresses})
	}
	return doors
}

func (s dedicatedService) serves(ports []discovery.Port) bool {
	return s.addresses != nil && !slices.ContainsFunc(ports, func(p discovery.Port) bool { return !slices.Contains(s.numbers, p.Number) })
}

// publishedBy reports whether a server still sends players to the Service.
func (s dedicatedService) publishedBy(server *discovery.Server) bool {
	return slices.ContainsFunc(publishedEndpoints(server), func(e discovery.Endpoint) bool {
		return slices.Contains(s.addresses, e.Address) && slices.Contains(s.numbers, e.Port)
	})
}

// isolateDedicated closes the Service of a server that asks for isolation. It changes
// only the selector, so it works even if the rest of what the server asks for is refused.
func (c *Controller) isolateDedicated(ctx context.Context, v view) error {
	if !isolates(v.server) {
		return nil
	}
	s := c.dedicated.of(v)
	if s.name == "" || s.isolated {
		return nil
	}
	body := fmt.Appendf(nil, `{"spec":{"selector":{%q:%q}}}`, isolatedLabel, isolatedValue)
	if _, err := c.options.Core.Services(v.key.Namespace).Patch(ctx, s.name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager}); ignoreNotFound(err) != nil {
		return fmt.Errorf("isolate Service %s: %w", s.name, err)
	}
	return nil
}

// dedicate gives a server the Service that it asks for. have is its present one.
func (c *Controller) dedicate(ctx context.Context, v view, options *ServerOptions, ports []discovery.Port, have dedicatedService) error {
	if err := v.pool.checkDedicated(v.server, options); err != nil {
		return &problem{reasonBadOption, err}
	}
	if have.deleting || c.dedicated.get(v.key).serverUID != have.serverUID {
		return nil // there will be news when that one has gone
	}
	want := c.wantDedicated(v, options, ports, have)
	if have.applied != digestOf(want) {
		// A Service that isn't ours would be taken over, but only a tenant could have given one this name.
		if _, err := c.options.Core.Services(v.key.Namespace).Apply(ctx, want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
			return fmt.Errorf("apply Service %s: %w", *want.Name, err)
		}
		if have.addresses != nil && !have.hadAddress {
			c.problems.tell(v.server, corev1.EventTypeNormal, reasonAddressAssigned, "the dedicated Service has the address "+strings.Join(have.addresses, ", "))
		}
	}
	if wanted := cmp.Or(options.service.Class, v.pool.Dedicated.Service.Class); have.name != "" && have.class != wanted {
		advice := "a Service's class can't be changed: delete " + have.name + " to get a new load balancer"
		if options.onAddressLoss != repopulate {
			advice += ", but first set on-address-loss to Repopulate, since that counts as losing the address"
		}
		c.problems.tell(v.server, corev1.EventTypeWarning, reasonIgnored, advice)
	}
	return nil
}

// tidyDedicated deletes a Service that its server no longer wants. A server that
// is deleted takes its Service with it, but one of the same name needn't wait for that.
func (c *Controller) tidyDedicated(ctx context.Context, v view, o *offer) error {
	s := c.dedicated.get(v.key)
	unwanted := v.server == nil && v.pod.Owner != s.serverUID ||
		v.server != nil && (v.server.UID != s.serverUID || v.server.Pool == "" || o.ports != nil && !o.options.dedicated && !s.publishedBy(v.server))
	if v.server == nil || s.name != "" && unwanted {
		c.dedicated.addressed.Delete(v.key)
	}
	if s.name == "" || s.deleting || !unwanted {
		return nil
	}
	return ignoreNotFound(c.options.Core.Services(v.key.Namespace).Delete(ctx, s.name, metav1.DeleteOptions{}))
}
