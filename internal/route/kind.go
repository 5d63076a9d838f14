package route

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Kind is how a listener finds the server of a new session.
type Kind uint8

// The kinds of listener. On those that are Shared, each server has a route of its own.
const (
	Plain     Kind = iota // the route names it
	ByToken               // UDP: each datagram carries one of its Matches
	ByName                // TCP: a connection's first bytes name one of its Matches
	FromEdges             // in a sidecar: an edge's header names it
	Ping                  // there is none: the relay answers QCMP
)

func (k Kind) String() string { return [...]string{"plain", "token", "name", "sidecar", "ping"}[k] }

// Shared reports whether many routes have one listener of this kind.
func (k Kind) Shared() bool { return k == ByToken || k == ByName }

// ImpliedKind is that of a route to a server under this key.
func (k Key) ImpliedKind() Kind {
	switch {
	case k.Member == "":
		return Plain
	case k.Protocol == UDP:
		return ByToken
	}
	return ByName
}

// Local reports whether a route of this kind needs no backends.
func (k Kind) Local() bool { return k == FromEdges || k == Ping }

const (
	// MaxTokenSize is far more than it takes to be unguessable.
	MaxTokenSize = 255

	// MaxNameLength is that of a host and a path together.
	MaxNameLength = 512
)

// Capture says where a datagram has its token.
type Capture struct {
	Size   uint8
	Prefix bool // or else it is at the end
	Strip  bool // the server gets the datagram without it
}

// ParseToken reads one in base64. Its errors never quote it.
func ParseToken(text string) (string, error) {
	token, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	switch {
	case err != nil:
		return "", errors.New("a token is not base64")
	case len(token) == 0 || len(token) > MaxTokenSize:
		return "", fmt.Errorf("a token has %d bytes, and must have from 1 to %d", len(token), MaxTokenSize)
	}
	return string(token), nil
}

var (
	hostName = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,62})\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)
	pathName = regexp.MustCompile(`^(/[\w.~%+@=-]+)*$`)
)

// ParseName reads "HOST", "/PATH" or "HOST/PATH", into the form that connections are matched in.
func ParseName(text string) (string, error) {
	host, path := SplitName(strings.TrimSpace(text))
	host, path = strings.TrimSuffix(strings.ToLower(host), "."), strings.TrimSuffix(path, "/")
	if name := host + path; name != "" && len(name) <= MaxNameLength && (host == "" || hostName.MatchString(host)) && pathName.MatchString(path) {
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
