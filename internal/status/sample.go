// Package status reads edges, and shows what they are doing. It builds on every platform.
package status

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	// patience is for one edge, so that a dead node hides none of the others.
	patience = 20 * time.Second

	// atOnce bounds the port-forwards that an API server is asked for.
	atOnce = 16
)

// Sample is what each edge said at one time.
type Sample []reading

type reading struct {
	name string
	err  error // if set, nothing below is

	edge        api.Edge
	edgeAt      time.Time
	routes      []api.Route
	routesAt    time.Time // later by a whole request, which can take long through a port-forward
	sessions    []api.Session
	sessionsErr error
}

// Read asks each edge for all its routes, or for one server's routes and sessions.
// It fails only if no edge answers.
func Read(ctx context.Context, edges []*api.Client, server string) (Sample, error) {
	sample := make(Sample, len(edges))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, edge := range edges {
		group.Go(func() error {
			if sample[i].err = sample[i].read(ctx, edge, server); sample[i].err != nil {
				sample[i] = reading{name: edge.Name, err: sample[i].err}
			}
			return nil
		})
	}
	_ = group.Wait() // each reading has its own error

	var failures []error
	for _, r := range sample {
		if r.err == nil {
			return sample, nil
		}
		failures = append(failures, r.err)
	}
	return nil, errors.Join(failures...)
}

func (r *reading) read(ctx context.Context, edge *api.Client, server string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.name = edge.Name
	if r.edge, err = edge.Edge(ctx); err != nil {
		return err
	}
	r.edgeAt = time.Now()
	if r.routes, err = edge.Routes(ctx, server); err != nil {
		return err
	}
	r.routesAt = time.Now()
	if server != "" {
		r.sessions, r.sessionsErr = edge.Sessions(ctx, server)
	}
	return nil
}
