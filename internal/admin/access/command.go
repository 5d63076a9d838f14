package access

import (
	"errors"
	"mime"
	"net/http"

	"gameserver.relay/relay/internal/admin/listener"
)

var (
	errFromBrowser = errors.New("this isn't served to a web page")
	errNotJSON     = errors.New("this needs the header Content-Type: application/json")
)

// CheckCommand returns the caller's user ID if r may change something. That takes what a Local path does, and
// no sign of a browser: one that an administrator runs, or that can reach a port-forward, passes for them.
func (p *Policy) CheckCommand(r *http.Request) (uid int, err error) {
	// No page is served here, so unlike http.CrossOriginProtection this refuses the same origin too.
	if r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil {
		return 0, errFromBrowser
	}
	// Any browser asks before it lets another site send this type, and that question is never answered with a yes.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return 0, errNotJSON
	}
	if err := p.Check(r, Local); err != nil {
		return 0, err
	}
	if err := p.lookups.Acquire(r.Context(), 1); err != nil {
		return 0, err
	}
	defer p.lookups.Release(1)
	c := listener.ConnOf(r)
	uid, _, err = socketOwner(c.Remote, c.Local)
	return uid, err
}
