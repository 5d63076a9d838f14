package status

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"gameserver.relay/relay/internal/admin/api"
)

// maxBanRows keeps a long list from hiding the other tables. The JSON has all of it.
const maxBanRows = 20

// Ban is one ban, and how many edges have it.
type Ban struct {
	api.Ban
	Edges int `json:"edges"`
}

// readBans asks only an edge that has some, so an older one isn't asked.
func (r *reading) readBans(ctx context.Context, edge *api.Client) {
	if r.edge.Bans > 0 {
		r.bans, r.bansErr = edge.Bans(ctx, netip.Prefix{})
	}
}

// addBans lists the edges' bans, those that end last first.
func (r *Report) addBans(s sample) {
	type key struct {
		network netip.Prefix
		until   int64
	}
	index, read, unread := map[key]int{}, 0, 0
	for _, edge := range s {
		switch {
		case !edge.isEdge() || edge.err != nil:
			continue
		case edge.bansErr != nil:
			if unread++; unread == 1 {
				r.warn("%s has %d bans, which are left out: %v", edge.name, edge.edge.Bans, edge.bansErr)
			}
			continue
		}
		read++
		for _, ban := range edge.bans {
			k := key{ban.Network, ban.Until.Unix()}
			if _, seen := index[k]; !seen {
				index[k], r.Bans = len(r.Bans), append(r.Bans, Ban{Ban: ban})
			}
			r.Bans[index[k]].Edges++
		}
	}
	slices.SortStableFunc(r.Bans, func(a, b Ban) int { return b.Until.Compare(a.Until) })

	// Edges that each keep their own bans were given them a moment apart, so only the networks are compared.
	edges := map[netip.Prefix]int{}
	for _, ban := range r.Bans {
		edges[ban.Network] += ban.Edges
	}
	if i := slices.IndexFunc(r.Bans, func(b Ban) bool { return edges[b.Network] < read }); i >= 0 {
		network := r.Bans[i].Network
		r.warn("only %d of %d edges have the ban of %s", edges[network], read, network)
	}
}

func (r Report) bans() string {
	t := table{{"BANNED", "UNTIL", "LEFT", "EDGES"}}
	for _, b := range r.Bans[:min(len(r.Bans), maxBanRows)] {
		t.add(b.Network.String(), b.Until.UTC().Format(time.RFC3339), duration.HumanDuration(max(time.Until(b.Until), 0)), fmt.Sprint(b.Edges))
	}
	if more := len(r.Bans) - maxBanRows; more > 0 {
		return t.String() + fmt.Sprintf("and %d more bans, which -o json lists\n", more)
	}
	return t.String()
}
