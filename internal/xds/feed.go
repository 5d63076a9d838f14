package xds

import (
	"cmp"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
)

// retryRefused is how long after a refusal the resource is offered again. An
// edge has no other way to say that it can now bind a port that was held.
const retryRefused = time.Second

// feed is one edge's subscription to one type of resource. It has at most one
// response in flight, and what changes meanwhile goes into the next.
//
// LinearCache answers a wildcard by comparing every resource with what the
// client has. That is right for the first response. For the others the feed
// asks the cache for just the names that changed, so their cost doesn't grow
// with the table.
type feed struct {
	cache *cache.LinearCache

	request   *cache.DeltaRequest      // the latest; nil until the edge subscribes
	responses chan cache.DeltaResponse // nil while the server isn't listening

	synced  bool      // the first response has been answered
	since   time.Time // when the feed began to wait for an answer; zero if it isn't
	nonce   string
	sent    map[string]bool // in flight
	dirty   changed         // not yet sent
	refused map[string]*refusal
}

type refusal struct {
	reason      string
	first, last time.Time
}

func newFeed(c *cache.LinearCache) *feed {
	return &feed{cache: c, since: time.Now(), dirty: changed{}, refused: map[string]*refusal{}}
}

// changed is a cache.Subscription to the resources that it names. It claims an
// old version of each, so the cache sends or removes every one.
type changed map[string]string

func (c changed) IsWildcard() bool                     { return false }
func (c changed) ReturnedResources() map[string]string { return c }

func (c changed) SubscribedResources() map[string]struct{} {
	names := make(map[string]struct{}, len(c))
	for name := range c {
		names[name] = struct{}{}
	}
	return names
}

func (f *feed) mark(name string) {
	delete(f.refused, name)
	if f.request != nil {
		f.dirty[name] = ""
	}
}

// flush sends what has changed, unless a response is in flight.
func (f *feed) flush() {
	if !f.since.IsZero() || len(f.dirty) == 0 || f.responses == nil {
		return
	}
	f.since, f.sent = time.Now(), make(map[string]bool, len(f.dirty))
	for name := range f.dirty {
		f.sent[name] = true
	}
	// The cache answers at once, and fails only to encode, which has been done.
	_, _ = f.cache.CreateDeltaWatch(f.request, f.dirty, f.responses)
	f.dirty = changed{}
}

// sending notes a response on its way out.
func (f *feed) sending(response *discoveryv3.DeltaDiscoveryResponse) {
	f.nonce = response.GetNonce()
	if !f.synced {
		f.sent = map[string]bool{}
		for _, r := range response.GetResources() {
			f.sent[r.GetName()] = true
		}
	}
}

// answered takes an ACK or a NACK, and returns the resources that are newly refused.
func (f *feed) answered(request *cache.DeltaRequest) (refused []string) {
	if f.nonce == "" || request.GetResponseNonce() != f.nonce {
		return nil
	}
	var reasons map[string]string
	if detail := request.GetErrorDetail(); detail != nil {
		reasons = parseRefusals(detail.GetMessage(), f.sent)
	}
	now := time.Now()
	for name := range f.sent {
		reason, isRefused := reasons[name]
		switch r := f.refused[name]; {
		case !isRefused:
			delete(f.refused, name)
		case r == nil:
			f.refused[name] = &refusal{reason, now, now}
			refused = append(refused, name)
		default:
			r.reason, r.last = reason, now
		}
	}
	f.synced, f.since, f.nonce, f.sent = true, time.Time{}, "", nil
	return refused
}

func (f *feed) offerRefusedAgain() {
	for name, r := range f.refused {
		if time.Since(r.last) >= retryRefused && !f.sent[name] {
			f.dirty[name] = ""
		}
	}
}

// lacks returns since when the edge has owed an acknowledgement of a resource,
// or the zero time if it holds it.
func (f *feed) lacks(name string) (since time.Time, r *refusal) {
	if r := f.refused[name]; r != nil {
		return r.first, r
	}
	if _, dirty := f.dirty[name]; dirty || f.sent[name] || !f.synced {
		return cmp.Or(f.since, time.Now()), nil
	}
	return time.Time{}, nil
}
