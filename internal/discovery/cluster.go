package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Options say where to look for servers.
type Options struct {
	Dynamic    dynamic.Interface
	Core       coreclient.CoreV1Interface
	Namespaces []string        // empty for all
	Selector   labels.Selector // picks servers that have no pool label; nil for none
	Log        *slog.Logger
}

// Cluster is the game servers of a cluster, opted in or not, and their Pods.
type Cluster struct {
	options Options
	scopes  map[string]scope // by namespace
}

type scope struct {
	servers *Informer[*Server]
	pods    *Informer[Pod]
}

// New returns a Cluster that, once it runs, tells changed of every change to a
// server or its Pod.
func New(o Options, changed func(Key)) *Cluster {
	c := &Cluster{options: o, scopes: map[string]scope{}}
	if len(o.Namespaces) == 0 {
		o.Namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range o.Namespaces {
		c.scopes[namespace] = scope{
			servers: NewInformer(o.Dynamic.Resource(GameServer.Resource).Namespace(namespace), Watch[*unstructured.Unstructured, *Server]{
				Resource: GameServer.Resource.GroupResource().String(),
				Missing:  "Agones isn't installed: its GameServers will be served once it is",
				Reduce:   func(u *unstructured.Unstructured) *Server { return reduceGameServer(u, o.Selector) },
				Changed:  func(key Key, _ *Server, _ bool) { changed(key) },
				Log:      o.Log,
			}),
			pods: NewInformer(o.Core.Pods(namespace), Watch[*corev1.Pod, Pod]{
				Resource: "pods",
				Selector: agonesPods,
				Reduce:   reducePod,
				Changed:  func(key Key, _ Pod, _ bool) { changed(key) },
				Log:      o.Log,
			}),
		}
	}
	return c
}

// Run follows the cluster until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range c.scopes {
		running.Go(func() { s.servers.Run(ctx) })
		running.Go(func() { s.pods.Run(ctx) })
	}
	running.Wait()
}

// Synced reports whether every server and Pod has been seen. It gives up on a
// single namespace that we may not read, as when it has been deleted along with
// our Role, or that one would stop all the others.
func (c *Cluster) Synced() bool {
	for namespace, s := range c.scopes {
		if !s.synced() && (namespace == metav1.NamespaceAll || !s.pods.Forbidden()) {
			return false
		}
	}
	return true
}

func (s scope) synced() bool { return s.pods.Synced() && (s.servers.Synced() || s.servers.Missing()) }

// Knows reports whether the cache has been filled for the namespace of key.
func (c *Cluster) Knows(key Key) bool {
	s, ok := c.scope(key)
	return ok && s.synced()
}

// Get returns the server and the Pod of that name. Either can outlive the
// other, and the Pod may be that of an earlier server.
func (c *Cluster) Get(key Key) (*Server, Pod) {
	s, ok := c.scope(key)
	if !ok {
		return nil, Pod{}
	}
	return s.servers.Get(key), s.pods.Get(key)
}

// Fetch asks the API server, and not the cache, for a server in any namespace.
// It returns nil if there is none.
func (c *Cluster) Fetch(ctx context.Context, key Key) (*Server, error) {
	u, err := c.options.Dynamic.Resource(GameServer.Resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("get GameServer %s: %w", key, err)
	}
	return reduceGameServer(u, c.options.Selector), nil
}

// Watches reports whether a server of that name is one to look for.
func (c *Cluster) Watches(key Key) bool {
	_, ok := c.scope(key)
	return ok
}

func (c *Cluster) scope(key Key) (scope, bool) {
	s, ok := c.scopes[metav1.NamespaceAll]
	if !ok {
		s, ok = c.scopes[key.Namespace]
	}
	return s, ok
}
