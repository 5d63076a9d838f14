package ban

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/remote"
)

// maxListed is how many overlapping bans a message names.
const maxListed = 5

// Add bans a network. It fails unless every edge that runs has the ban.
func Add(ctx context.Context, install remote.Components, network netip.Prefix, duration time.Duration, allowWide bool, out io.Writer) error {
	request := api.BanRequest{Network: network.String(), Seconds: int64((duration + time.Second - 1) / time.Second), AllowWide: allowWide, By: operator()}
	c, err := makeChange(ctx, install, network, func(ctx context.Context, c *api.Client) (api.BanResult, error) { return c.Ban(ctx, request) })
	if err != nil {
		return err
	}
	for _, a := range c.accepted {
		ban := exactly(a.body.Bans, network)
		line := fmt.Sprintf("Banned %s until %s, %s.", network, ban.Until.Format(time.RFC3339), where(a))
		if a.body.WasBanned {
			line += " That replaces its earlier ban."
		}
		if ended := a.body.Ended; ended != nil {
			line += " Ended " + describeEnded(*ended) + "."
		}
		say(out, "%s", line)
		if a.body.NotKept != "" {
			say(out, "Warning: %s will lose the ban if it is restarted: %s", a.client.Name, a.body.NotKept)
		}
	}
	if network.IsSingleIP() && network.Addr().Is6() {
		say(out, "An IPv6 host can usually change its address within %s, so consider banning that.", netip.PrefixFrom(network.Addr(), 64).Masked())
	}
	return c.report(out, "the ban isn't known to be in force everywhere")
}

// Lift lifts the ban of exactly that network. It fails if an edge may still have it, or if a wider ban covers it.
func Lift(ctx context.Context, install remote.Components, network netip.Prefix, out io.Writer) error {
	request := api.BanRequest{Network: network.String(), By: operator()}
	c, err := makeChange(ctx, install, network, func(ctx context.Context, c *api.Client) (api.BanResult, error) { return c.Unban(ctx, request) })
	if err != nil {
		return err
	}
	covered := false
	for _, a := range c.accepted {
		if a.body.WasBanned {
			say(out, "Lifted the ban of %s, %s.", network, where(a))
		} else {
			say(out, "%s has no ban of its own on %s.", network, a.client.Name)
		}
		if a.body.NotKept != "" && a.body.WasBanned {
			say(out, "Warning: the ban may come back if %s is restarted: %s", a.client.Name, a.body.NotKept)
		}
		for i, other := range a.body.Bans {
			if covered = covered || other.Network.Bits() < network.Bits(); i < maxListed {
				say(out, "%s is still banned until %s.", other.Network, other.Until.Format(time.RFC3339))
			}
		}
		if more := len(a.body.Bans) - maxListed; more > 0 {
			say(out, "relay status lists %d more that overlap it.", more)
		}
	}
	if err := c.report(out, "the ban isn't known to be lifted everywhere"); err != nil || !covered {
		return err
	}
	return fmt.Errorf("a wider ban still keeps %s out", network)
}

// exactly returns the ban of one network, or the zero Ban.
func exactly(bans []api.Ban, network netip.Prefix) api.Ban {
	if i := slices.IndexFunc(bans, func(b api.Ban) bool { return b.Network == network }); i >= 0 {
		return bans[i]
	}
	return api.Ban{}
}

func where(a answer[api.BanResult]) string {
	if edges := a.body.Edges; edges != nil {
		return fmt.Sprintf("on %d of the %s connected to %s", edges.Applied, count(int64(edges.Applied+len(edges.Failed)), "edge"), a.client.Name)
	}
	return "on " + a.client.Name
}
