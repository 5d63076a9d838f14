package admin

import (
	"encoding/json"
	"net/http"

	"gameserver.relay/relay/internal/forward"
)

// Offload is the body of GET /offload.
type Offload struct {
	Enabled bool   `json:"enabled"`
	Reason  string `json:"reason,omitempty"` // why not
}

func offload(f *forward.Forwarder) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		body := Offload{Enabled: true}
		if err := f.NoOffload(); err != nil {
			body = Offload{Reason: err.Error()}
		}
		writeJSON(w, body)
	}
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
