package controller

import (
	"cmp"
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
