package discovery

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	probeInterval = time.Second
	probeTimeout  = 10 * time.Second

	// lastingRefusals outlast a Role that is being replaced.
	lastingRefusals = 10
)

// probe finds out whether a resource can be listed, and logs each new reason why not.
type probe struct {
	list                func(context.Context) error
	resource, ifMissing string
	log                 *slog.Logger
	lastErr             string

	missing  atomic.Bool
	refusals atomic.Int32 // tries in a row that were forbidden
}

// await reports whether the resource could be listed before ctx ended.
func (p *probe) await(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, probeInterval, true, func(ctx context.Context) (bool, error) { return p.try(ctx), nil }) == nil
}

func (p *probe) try(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := p.list(ctx)
	switch {
	case err == nil && p.lastErr != "":
		p.log.Info("resource is available now", "resource", p.resource)
	case err == nil || err.Error() == p.lastErr:
	case apierrors.IsNotFound(err) && p.ifMissing != "":
		p.log.Warn(p.ifMissing, "resource", p.resource)
	default:
		p.log.Error("can't list resource, and will keep trying", "resource", p.resource, "error", err)
	}
	if p.refusals.Add(1); !apierrors.IsForbidden(err) {
		p.refusals.Store(0)
	}
	if p.missing.Store(apierrors.IsNotFound(err)); err != nil {
		p.lastErr = err.Error()
	}
	return err == nil
}
