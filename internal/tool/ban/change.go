package ban

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

// change is what has become of a ban or an unban.
type change struct {
	accepted []answer[api.BanResult] // by the leading controller, or by each edge that keeps its own bans
	failures []string
}

// makeChange sends a change to whoever may keep the bans, and then looks for it on the other
// edges. A controller can't tell of those that aren't connected to it. It fails if nobody accepts.
func makeChange(ctx context.Context, install remote.Components, network netip.Prefix, send func(context.Context, *api.Client) (api.BanResult, error)) (c change, err error) {
	keepers, followers := install.Edges, []*api.Client(nil)
	if len(install.Controllers) > 0 {
		keepers, followers = install.Controllers, install.Edges
	}
	var refusals, misdirected []string
	for _, a := range askAll(ctx, keepers, send) {
		switch {
		case a.err == nil:
			c.accepted = append(c.accepted, a)
		case errors.Is(a.err, remote.ErrNotRunning):
			misdirected = append(misdirected, printable(a.err.Error()))
		case errors.As(a.err, new(api.MisdirectedError)):
			if misdirected = append(misdirected, printable(a.err.Error())); len(install.Controllers) == 0 {
				followers = append(followers, a.client)
			}
		default:
			refusals = append(refusals, printable(a.err.Error()))
		}
	}
	switch {
	case c.accepted == nil && refusals != nil:
		return c, errors.New(strings.Join(refusals, "\n"))
	case c.accepted == nil && install.Install != remote.Install{} && len(install.Controllers) == 0:
		return c, fmt.Errorf("nothing has changed, since the install %s has no controller Pod to keep the bans", install.Install)
	case c.accepted == nil:
		return c, fmt.Errorf("nothing has changed, since no process that was asked keeps the bans:\n%s", strings.Join(misdirected, "\n"))
	case len(install.Controllers) == 0: // otherwise they are standbys, which don't matter
		c.failures = refusals
	}
	c.verify(ctx, followers, network)
	return c, nil
}

// verify adds a failure for each edge that doesn't have the network's ban as it now is.
func (c *change) verify(ctx context.Context, followers []*api.Client, network netip.Prefix) {
	reported := map[string]string{}
	for _, a := range c.accepted {
		if a.body.Edges != nil {
			maps.Copy(reported, a.body.Edges.Failed)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(reported)) {
		c.failures = append(c.failures, name+": "+reported[name])
	}
	want := exactly(c.accepted[0].body.Bans, network)
	for _, a := range askAll(ctx, followers, func(ctx context.Context, edge *api.Client) ([]api.Ban, error) { return edge.Bans(ctx, network) }) {
		switch got := exactly(a.body, network); {
		case reported[a.client.Name] != "", errors.Is(a.err, remote.ErrNotRunning), errors.As(a.err, new(api.MisdirectedError)):
		case a.err != nil:
			c.failures = append(c.failures, a.err.Error())
		case !got.Until.Equal(want.Until) && (got.Network.IsValid() || time.Now().Before(want.Until)): // a short ban may be over already
			c.failures = append(c.failures, a.client.Name+": it doesn't have the change, and gets it when it next connects to the leading controller")
		}
	}
}

// report prints the failures, and returns an error with that text if there are any.
func (c *change) report(out io.Writer, text string) error {
	for _, failure := range c.failures {
		say(out, "Error: %s", failure)
	}
	if len(c.failures) > 0 {
		return errors.New(text)
	}
	return nil
}
