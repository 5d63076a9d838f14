package controller

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// These read what a controller has done for a server, and need none to be running.

// EventSource is the component that its Events name.
const EventSource = fieldManager

// Holding is a public port that a server has, or shares.
type Holding struct {
	Namespace     string // the install's
	Pool          string
	Port, Target  uint16
	Listeners     []route.Key
	Fixed         bool
	OnlyAllocated bool
}

// Holdings returns a server's, from the RelayPorts of one namespace or of all.
func Holdings(ctx context.Context, client dynamic.Interface, namespace string, s *discovery.Server) (held []Holding, err error) {
	key, uid := s.Key, s.UID
	if group, is := groupOf(s); is {
		key, uid = group, types.UID(group.Name)
	}
	err = pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(relayPortKind.Resource).Namespace(namespace).List(ctx, o)
	}).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		u := object.(*unstructured.Unstructured)
		if c := decodeClaim(u); c.owner.Key == key && c.owner.uid == uid && !c.released && !c.retained {
			held = append(held, Holding{u.GetNamespace(), c.pool, c.port, c.target, c.keys(), c.policy.Fixed, c.policy.OnlyAllocated})
		}
		return nil
	})
	return held, err
}

// Balancer is one of our LoadBalancer Services.
type Balancer struct {
	discovery.Key
	UID          types.UID
	Ports        route.PortRange
	Addresses    []string
	SourceRanges []string
	Listeners    []corev1.ServicePort
}

// PoolBalancers returns a pool's Services, from one namespace or from all.
func PoolBalancers(ctx context.Context, client coreclient.ServicesGetter, namespace, pool string) (found []Balancer, err error) {
	list, err := client.Services(namespace).List(ctx, metav1.ListOptions{LabelSelector: installLabel})
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		if s := reduceService(item.Labels[installLabel], &item); s.pool == pool && !s.deleting {
			found = append(found, Balancer{discovery.Key{Namespace: item.Namespace, Name: item.Name}, item.UID, s.ports, s.addresses, item.Spec.LoadBalancerSourceRanges, item.Spec.Ports})
		}
	}
	return found, nil
}

// DedicatedBalancer returns a server's own Service, or nil.
func DedicatedBalancer(ctx context.Context, client coreclient.ServicesGetter, s *discovery.Server) (*Balancer, error) {
	item, err := client.Services(s.Namespace).Get(ctx, dedicatedName(s.Key), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if d := reduceDedicated(item); d.serverUID == s.UID {
		return &Balancer{discovery.Key{Namespace: item.Namespace, Name: item.Name}, item.UID, d.ports, d.addresses, item.Spec.LoadBalancerSourceRanges, item.Spec.Ports}, nil
	}
	return nil, nil
}

// RouteName is what the edges call a server's routes. Pods that share a port have the same.
func RouteName(s *discovery.Server) string {
	if group, is := groupOf(s); is {
		return group.String()
	}
	return s.Key.String()
}

// BadOption returns the first of a server's options that no pool would take, and why not.
func BadOption(s *discovery.Server) (name string, err error) {
	for _, name := range slices.Sorted(maps.Keys(s.Options)) {
		if err := new(ServerOptions).set(name, s.Options[name]); err != nil {
			return name, err
		}
	}
	return "", nil
}

// Isolated reports whether a server is, by its own option or, as its label shows, by its pool's.
func Isolated(s *discovery.Server) bool { return isolation(s, s.Published.Ready == "false") }

// Endpoints returns those that a server publishes, truly or not.
func Endpoints(s *discovery.Server) []discovery.Endpoint { return publishedEndpoints(s) }
