package route

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

const (
	// MaxNameLength limits a host and a path together.
	MaxNameLength = 512
	// DefaultName matches every connection that no other name on its port does.
	DefaultName = "*"
	// maxWildcardLabels may follow a wildcard's "*.". That bounds the lookups which one connection can cause.
	maxWildcardLabels = 8
)

var (
	hostName = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,62})\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)
	pathName = regexp.MustCompile(`^(/[\w.~%+@=-]+)*$`)
)

// ParseName reads "HOST", "/PATH", "HOST/PATH" or DefaultName, and returns it in the normal
// form that connections are matched against. A host may be a wildcard, as in "*.example.com".
func ParseName(text string) (string, error) {
	host, path := SplitName(strings.TrimSpace(text))
	host, path = strings.TrimSuffix(strings.ToLower(host), "."), strings.TrimSuffix(path, "/")
	if host == DefaultName {
		if host = ""; path == "" {
			return DefaultName, nil
		}
	}
	domain, wildcard := strings.CutPrefix(host, "*.")
	switch name := host + path; {
	case strings.Contains(domain+path, "*"):
		return "", fmt.Errorf("%.80q can have a * only as its first label, as in *.example.com", text)
	case wildcard && strings.Count(host, ".") > maxWildcardLabels:
		return "", fmt.Errorf("%.80q has more than %d labels after its *", text, maxWildcardLabels)
	case name != "" && len(name) <= MaxNameLength && (host == "" || hostName.MatchString(domain)) && pathName.MatchString(path):
		return name, nil
	}
	return "", fmt.Errorf("%.80q is not a host name, a path that starts with a slash, or both", text)
}

// SplitName returns a name's host and path. Either may be empty.
func SplitName(name string) (host, path string) {
	if i := strings.IndexByte(name, '/'); i >= 0 {
		return name[:i], name[i:]
	}
	return name, ""
}

// CoveringHosts yields the hosts of the names that can match a client's host, the most
// specific first: itself, the wildcards above it, and the empty host of a name that is only a path.
func CoveringHosts(host string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if host != "" && !yield(host) {
			return
		}
		domain := host
		for labels := strings.Count(host, "."); labels > 0; labels-- {
			if _, domain, _ = strings.Cut(domain, "."); labels <= maxWildcardLabels && len(domain) < MaxNameLength && !yield("*."+domain) {
				return
			}
		}
		yield("")
	}
}
