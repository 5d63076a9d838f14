package status

import (
	"context"
	"time"

	"gameserver.relay/relay/internal/admin/api"
)

// Edges finds the edges to read. It is asked each time, since they come and go.
type Edges func(context.Context) ([]*api.Client, error)

// Show reads the edges an interval apart, and puts the report on the screen. With a
// server, as Find takes it, the report is about that one. A watch goes on until
// ctx ends, and once it has begun it shows a failure and carries on.
func Show(ctx context.Context, find Edges, server string, interval time.Duration, screen Screen) error {
	read := func(server string) (Sample, error) {
		edges, err := find(ctx)
		if err != nil {
			return nil, err
		}
		return Read(ctx, edges, server)
	}
	earlier, err := read(server)
	if err == nil && server != "" {
		if _, err = earlier.Find(server); err != nil { // it isn't a full name
			if earlier, err = read(""); err == nil {
				server, err = earlier.Find(server)
			}
		}
	}
	for err == nil {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
		now, failure := read(server)
		switch {
		case ctx.Err() != nil:
			return screen.interrupted(ctx)
		case failure == nil:
			if err, earlier = screen.show(now.Since(earlier, server)), now; !screen.Watch {
				return err
			}
		case screen.Watch:
			err = screen.showFailure(failure)
		default:
			return failure
		}
	}
	return err
}
