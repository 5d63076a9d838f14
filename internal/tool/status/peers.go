package status

import (
	"fmt"
	"slices"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/tool/peers"
)

// maxPeerRows is the most peers that the table lists. With more, it has only those that aren't up.
const maxPeerRows = 10

func (s sample) peers() peers.Install {
	var edges []peers.Edge
	for _, r := range s {
		e := peers.Edge{Name: r.name, Pod: r.pod, Err: r.err}
		if r.err == nil {
			e.Status = &r.edge
		}
		if r.isEdge() {
			edges = append(edges, e)
		}
	}
	return peers.New(edges)
}

func (r Report) hasPeers() bool {
	return slices.ContainsFunc(r.Edges, func(e Edge) bool { return e.Edge != nil && e.Peers != nil })
}

// peerCells are an edge's cells under PEERS, MOVED and TUNNELS.
func peerCells(e *api.Edge) []string {
	switch {
	case e == nil:
		return []string{"", "", ""}
	case e.Peers == nil:
		return []string{"off", "", ""}
	}
	up, listed := 0, "none"
	for _, p := range e.Peers.Peers {
		if p.State != api.PeerDown {
			up++
		}
		listed = fmt.Sprintf("%d of %d up", up, len(e.Peers.Peers))
	}
	return []string{listed, fmt.Sprint(e.Peers.Moved), fmt.Sprint(e.Peers.Tunnels)}
}

func (r Report) peers() string {
	var (
		t       = table{{"PEER", "EDGE", "STATE", "SESSIONS", "RTT"}}
		folded  int
		slowest float64
	)
	for _, p := range r.Peers {
		switch {
		case len(r.Peers) > maxPeerRows && p.State == api.PeerUp:
			folded, slowest = folded+1, max(slowest, p.RTTSeconds)
		case p.UpFor == 0:
			t.add(p.Address.String(), p.Edge, p.State, "", "")
		case p.DownFor > 0:
			t.add(p.Address.String(), p.Edge, fmt.Sprintf("down for %d of %d", p.DownFor, p.DownFor+p.UpFor), fmt.Sprint(p.Sessions), formatRTT(p.RTTSeconds))
		default:
			t.add(p.Address.String(), p.Edge, p.State, fmt.Sprint(p.Sessions), formatRTT(p.RTTSeconds))
		}
	}
	if folded == 0 {
		return t.String()
	}
	return t.String() + fmt.Sprintf("Peers that are up: %d of %d, with an RTT of at most %s\n", folded, len(r.Peers), formatRTT(slowest))
}

func formatRTT(seconds float64) string { return fmt.Sprintf("%.2fms", 1000*seconds) }
