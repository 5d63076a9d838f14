package admin

import (
	"encoding/json"
	"net/http"

	"gameserver.relay/relay/internal/admin/api"
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

func pathOf(p route.Protocol, offloaded bool) string {
	switch {
	case p == route.TCP:
		return api.Splice
	case offloaded:
		return api.Kernel
	}
	return api.Userspace
}

func trafficOf(t *meter.Traffic) api.Traffic {
	both := func(n [meter.Directions]uint64) api.Both {
		return api.Both{ToServer: n[meter.ToServer], ToPlayer: n[meter.ToPlayer]}
	}
	body := api.Traffic{Packets: both(t.Packets), Bytes: both(t.Bytes)}
	for reason, n := range t.ByReason() {
		if body.Drops == nil {
			body.Drops = map[string]uint64{}
		}
		body.Drops[reason.String()] = n
	}
	return body
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
