package api

import (
	"fmt"
	"net/netip"
	"time"
)

// BackendHealth is what an edge's health check has shown of one backend.
type BackendHealth struct {
	Backend netip.AddrPort `json:"backend"`
	State   string         `json:"state"` // alive, dead, or unknown until the first check has ended
	Since   time.Time      `json:"since"`
	Cause   string         `json:"cause,omitempty"` // refused, timeout, unreachable, wrong_answer or no_sidecar
	Error   string         `json:"error,omitempty"` // the cause in words
}

// Dead reports whether the backend fails its check.
func (h BackendHealth) Dead() bool { return h.State == "dead" }

// Death says since when a dead backend has been so, and why.
func (h BackendHealth) Death() string {
	return fmt.Sprintf("%s has been dead since %s: %s", h.Backend, h.Since.UTC().Format(time.RFC3339), h.Error)
}

// DeadBackends returns those that fail the route's health check.
func (r *Route) DeadBackends() (dead []BackendHealth) {
	for _, h := range r.Health {
		if h.Dead() {
			dead = append(dead, h)
		}
	}
	return dead
}
