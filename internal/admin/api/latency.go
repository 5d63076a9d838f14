package api

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
)

// Latency is the body of GET /latency. With ?server=NAME it has only that server's backends, and the edge
// measures more closely for the next five seconds. Each &backend=ADDR narrows that to one of them.
type Latency struct {
	Pings   []Ping         `json:"pings"`   // for the backends of the routes that have sessions
	Workers []WorkerDelays `json:"workers"` // Session.Worker is an index
}

// Ping is what ICMP echo shows of the path from an edge to one backend address.
type Ping struct {
	Address netip.Addr `json:"address"`
	State   string     `json:"state"`
	Reason  string     `json:"reason,omitempty"` // why it has no figures
	*PingFigures
}

// The states of a Ping. Only the first two have figures.
const (
	PingAnswering    = "answering"
	PingSilent       = "silent" // it has answered, and no longer does
	PingUnmeasurable = "not_measurable"
	PingStarting     = "starting"
)

// PingFigures count from an address's first answer.
type PingFigures struct {
	RTTSeconds       float64 `json:"rtt_seconds"`    // the median of the last 16 answers
	JitterSeconds    float64 `json:"jitter_seconds"` // their interquartile range
	LowestRTTSeconds float64 `json:"lowest_rtt_seconds"`
	Loss             float64 `json:"loss"` // of the last 64 pings, from 0 to 1
	Answered         uint64  `json:"answered"`
	Lost             uint64  `json:"lost"`
	LostSingly       uint64  `json:"lost_singly"` // of those, the ones that a rate limit on ICMP can't explain
}

// Problem is a warning about the backend, or "". One that has always been far away gets none, since that may be intended.
func (p Ping) Problem(edge string) string {
	const slowdown, loss, minPings = 0.050, 0.05, 40
	switch {
	case p.PingFigures == nil:
	case p.State == PingSilent:
		return fmt.Sprintf("the backend %s has stopped answering the pings of %s", p.Address, edge)
	case p.Loss >= loss && p.Answered+p.Lost >= minPings:
		return fmt.Sprintf("the backend %s hasn't answered %.0f%% of the last pings of %s", p.Address, 100*p.Loss, edge)
	case p.RTTSeconds >= p.LowestRTTSeconds+slowdown:
		return fmt.Sprintf("the backend %s answers the pings of %s in %.0f ms, up from %.1f ms", p.Address, edge, 1000*p.RTTSeconds, 1000*p.LowestRTTSeconds)
	}
	return ""
}

// WorkerDelays counts the ways in which one worker has held its sessions up.
type WorkerDelays struct {
	Datagrams      uint64  `json:"datagrams"`
	Late           uint64  `json:"late"`            // of those, the ones that spent over 65 ms in the edge
	Overflows      uint64  `json:"overflows"`       // its drops for receive_queue_overflow
	StalledSeconds float64 `json:"stalled_seconds"` // the sum of its pauses of over 65 ms, while the edge measured closely
}

// Tunnels is the body of GET /tunnels?player=ADDR[:PORT], which is only served on loopback.
type Tunnels struct {
	Tunnels []Tunnel `json:"tunnels"`
}

// Tunnel is a player's flow that an edge passes to the peer which owns its session.
type Tunnel struct {
	Player     netip.AddrPort `json:"player"`
	Port       uint16         `json:"port"` // the public one
	Owner      netip.AddrPort `json:"owner"`
	AgeSeconds float64        `json:"age_seconds"`
	Packets    ByDirection    `json:"packets"` // as they arrive, from the player and from the owner
	FromPlayer Timing         `json:"from_player"`
	FromOwner  Timing         `json:"from_owner"`
}

// Latency returns the figures of a server's backends, or of those among them that are given. If server is empty, it returns all.
func (c *Client) Latency(ctx context.Context, server string, backends ...netip.Addr) (body Latency, err error) {
	query := serverQuery(server)
	for _, b := range backends {
		query.Add("backend", b.String())
	}
	err = c.query(ctx, "/latency", query, &body)
	return body, err
}

// PlayerSessions returns a player's sessions. With port 0, it returns all of that address.
func (c *Client) PlayerSessions(ctx context.Context, player netip.AddrPort) ([]Session, error) {
	var body Sessions
	err := c.query(ctx, "/sessions", url.Values{"player": {player.String()}}, &body)
	return body.Sessions, err
}

// Tunnels is PlayerSessions for the flows that the edge passes to its peers.
func (c *Client) Tunnels(ctx context.Context, player netip.AddrPort) ([]Tunnel, error) {
	var body Tunnels
	err := c.query(ctx, "/tunnels", url.Values{"player": {player.String()}}, &body)
	return body.Tunnels, err
}
