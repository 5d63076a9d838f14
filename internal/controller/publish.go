package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"gameserver.relay/relay/internal/discovery"
)

// object is a JSON object.
type object = map[string]any

var errCacheBehind = errors.New("the cache is behind the API server")

// publish makes a live server's object say where it is, or stop saying what
// isn't so. Any write can make one of its operator's own fail, so there is none
// that isn't needed: two in a normal life.
func (c *Controller) publish(ctx context.Context, v view, ports []discovery.Port, claims []claim, routed bool) error {
	s := v.server
	if version, ok := c.written.Load(v.key); ok && older(s.Version, version.(string)) {
		return errCacheBehind
	}
	c.written.Delete(v.key)
	switch {
	case v.pool == nil && !slices.ContainsFunc(v.held, v.owns):
		return nil // another install's, or nobody's
	case ports != nil && routed:
		return c.announce(ctx, s, publication(s, ports, claims, v.pool.Addresses))
	case routed && v.pod.Runs(s.UID) && truthful(s, claims):
		return nil // its last good ports still work
	}
	return c.withdraw(ctx, s)
}

// announce writes the address first, so a server that has the label has it all.
func (c *Controller) announce(ctx context.Context, s *discovery.Server, want discovery.Published) error {
	have := s.Published
	if c.options.StatusAddress && !slices.Equal(have.Addresses, want.Addresses) {
		// The list is atomic, and applying it would take it from Agones. The
		// tests make sure that we replace only the list that we have seen.
		err := c.write(ctx, s, types.JSONPatchType, []object{
			{"op": "test", "path": "/metadata/uid", "value": s.UID},
			{"op": "test", "path": "/status/addresses", "value": have.Addresses},
			{"op": "add", "path": "/status/addresses", "value": want.Addresses},
		})
		if err != nil {
			return fmt.Errorf("add the status address: %w", err)
		}
	}
	if have.Endpoint == want.Endpoint && have.Endpoints == want.Endpoints && have.Ready == want.Ready {
		return nil
	}
	// With the UID, this can't create the server or write to a later one of its name.
	err := c.write(ctx, s, types.ApplyPatchType, object{
		"apiVersion": s.Kind.APIVersion(),
		"kind":       s.Kind.Name,
		"metadata": object{
			"name":        s.Name,
			"uid":         s.UID,
			"labels":      object{discovery.ReadyLabel: want.Ready},
			"annotations": object{discovery.EndpointAnnotation: want.Endpoint, discovery.EndpointsAnnotation: want.Endpoints},
		},
	})
	if err != nil {
		return fmt.Errorf("publish the endpoints: %w", err)
	}
	c.options.Log.Info("server published", "server", s.Key.String(), "endpoint", want.Endpoint)
	return nil
}

// withdraw uses a merge patch, since an apply would leave a copied label in place.
func (c *Controller) withdraw(ctx context.Context, s *discovery.Server) error {
	have := s.Published
	if have.Endpoint == "" && have.Endpoints == "" && have.Ready == "" {
		return nil
	}
	body := object{"metadata": object{
		"resourceVersion": s.Version,
		"labels":          object{discovery.ReadyLabel: nil},
		"annotations":     object{discovery.EndpointAnnotation: nil, discovery.EndpointsAnnotation: nil},
	}}
	if addresses := statusAddresses(s, nil); c.options.StatusAddress && len(addresses) < len(have.Addresses) {
		body["status"] = object{"addresses": addresses}
	}
	if err := c.write(ctx, s, types.MergePatchType, body); err != nil {
		return fmt.Errorf("withdraw the endpoints: %w", err)
	}
	c.options.Log.Info("server withdrawn", "server", s.Key.String())
	return nil
}

// write patches a server, and notes the version that the cache has to reach
// before anything more is decided from it.
func (c *Controller) write(ctx context.Context, s *discovery.Server, kind types.PatchType, body any) error {
	u, err := patch(ctx, c.options.Dynamic.Resource(s.Kind.Resource).Namespace(s.Namespace), s.Name, kind, body)
	if err == nil {
		c.written.Store(s.Key, u.GetResourceVersion())
	}
	return err
}

func patch(ctx context.Context, client dynamic.ResourceInterface, name string, kind types.PatchType, body any) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if kind == types.ApplyPatchType {
		options.Force = new(true)
	}
	return client.Patch(ctx, name, kind, data, options)
}
