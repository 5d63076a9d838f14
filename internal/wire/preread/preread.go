// Package preread finds the name of the server that a client wants, in the
// first bytes of its connection: TLS, HTTP/1 or Minecraft Java Edition.
package preread

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"gameserver.relay/relay/internal/route"
	"gameserver.relay/relay/internal/wire/http1"
)

// MaxSize has room for a ClientHello with post-quantum keys, or a request with its cookies.
const MaxSize = 16 << 10

var errMalformed = errors.New("not the start of TLS, HTTP or Minecraft")

// Name is the server name that a client has asked for. Only HTTP has a Path.
type Name struct {
	Host, Path string
	HTTP       bool // so more requests may follow, with other names
	TLS        bool // so a path may follow, once it has been decrypted
}

// Parse reads the bytes that have arrived so far. The error is io.ErrUnexpectedEOF if more is needed.
func Parse(b []byte) (n Name, err error) {
	// A Minecraft handshake starts with its length, and then a zero. The others have no zero there.
	switch b = b[:min(len(b), MaxSize)]; {
	case len(b) < 2:
		err = io.ErrUnexpectedEOF
	case b[0] >= 0x80 || b[1] == 0:
		n.Host, err = minecraftHost(b)
	case b[0] == recordHandshake:
		n.Host, err = serverName(b)
		n.TLS = true
	default:
		n, err = httpTarget(b)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) && len(b) == MaxSize {
		err = errMalformed
	}
	if n.Host = canonicalHost(n.Host); strings.Contains(n.Host, "/") { // or it could pass for a path
		err = errMalformed
	}
	return n, err
}

// ParseDecrypted is Parse for the plaintext of a connection whose handshake has named a host. What isn't HTTP has no path.
func ParseDecrypted(serverName string, b []byte) (Name, error) {
	n, err := httpTarget(b[:min(len(b), MaxSize)])
	if errors.Is(err, io.ErrUnexpectedEOF) && len(b) < MaxSize {
		return Name{}, err
	}
	if err != nil {
		n = Name{}
	}
	n.Host = canonicalHost(serverName)
	return n, nil
}

// canonicalHost drops a host's port and final dot. Only HTTP allows a port there, but
// some clients of the other protocols send the address as it was typed.
func canonicalHost(host string) string {
	if name, port, found := strings.Cut(host, ":"); found && !strings.Contains(port, ":") {
		host = name
	}
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
}

func httpTarget(b []byte) (Name, error) {
	host, path, err := http1.Target(b)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		err = errMalformed
	}
	path, _, _ = bytes.Cut(path, []byte(";")) // as in /game1;jsessionid=7
	return Name{Host: string(host), Path: string(path), HTTP: true}, err
}

// Matches yields the route names that match n, the most specific first. A path
// is cut only at its slashes, so /game10 is not under /game1.
func (n Name) Matches() iter.Seq[string] {
	return func(yield func(string) bool) {
		for host := range route.CoveringHosts(n.Host) {
			for name := host + n.Path; name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
				if len(name) <= route.MaxNameLength && !yield(name) {
					return
				}
			}
		}
		yield(route.DefaultName)
	}
}
