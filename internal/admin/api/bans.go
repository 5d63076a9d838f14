package api

import (
	"net/netip"
	"time"
)

// KickRequest is the body of POST /kick.
type KickRequest struct {
	Player string `json:"player"` // ADDR or ADDR:PORT
	By     string `json:"by,omitempty"`
}

// Ended counts the sessions that a kick or a ban has ended. It is the answer to POST /kick.
type Ended struct {
	UDP int64 `json:"udp"`
	TCP int64 `json:"tcp"`
}

// Bans is the body of GET /bans, and of GET /bans?network=NETWORK for those that overlap a network.
type Bans struct {
	Bans []Ban `json:"bans"`
}

// Ban keeps a network's players off every route.
type Ban struct {
	Network netip.Prefix `json:"network"`
	Until   time.Time    `json:"until"`
}

// BanRequest is the body of POST /bans, and with only Network and By, of DELETE /bans.
type BanRequest struct {
	Network   string `json:"network"`
	Seconds   int64  `json:"seconds,omitempty"`
	AllowWide bool   `json:"allow_wide,omitempty"`
	By        string `json:"by,omitempty"` // for the log; it isn't verified
}

// BanResult is the answer to both.
type BanResult struct {
	WasBanned bool  `json:"was_banned"` // exactly that network had a ban before
	Bans      []Ban `json:"bans"`       // that overlap it now

	// An edge that keeps its own bans gives these.
	Ended   *Ended `json:"ended,omitempty"`
	NotKept string `json:"not_kept,omitempty"` // why a restart would undo the change

	// A controller gives this.
	Edges *BanDelivery `json:"edges,omitempty"`
}

// BanDelivery says what has become of a change on the edges that are connected to a controller.
type BanDelivery struct {
	Applied int               `json:"applied"`
	Failed  map[string]string `json:"failed,omitempty"` // why not, by the edge's node ID
}
