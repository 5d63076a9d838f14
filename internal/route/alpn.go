package route

import (
	"fmt"
	"regexp"
	"strings"
)

const maxALPNProtocols = 8

var alpnProtocol = regexp.MustCompile(`^[\w./+-]{1,64}$`)

// ALPN is the application protocols that a route which ends TLS offers, the preferred one first, with commas between them.
type ALPN string

// NoALPN is an ALPN that has been turned off, which is not the same as unset.
const NoALPN ALPN = "off"

// Protocols returns nil if there are none.
func (a ALPN) Protocols() []string {
	if a == "" || a == NoALPN {
		return nil
	}
	return strings.Split(string(a), ",")
}

func (a *ALPN) set(text string) error {
	protocols := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(protocols) == 0 || len(protocols) > maxALPNProtocols {
		return fmt.Errorf("want up to %d protocols, such as h2 or http/1.1, or off", maxALPNProtocols)
	}
	for _, p := range protocols {
		if !alpnProtocol.MatchString(p) {
			return fmt.Errorf("%.80q is not the name of a protocol, such as h2 or http/1.1", p)
		}
	}
	if *a = ALPN(strings.Join(protocols, ",")); *a == "false" { // YAML reads an unquoted off as false
		*a = NoALPN
	}
	return nil
}

func (a *ALPN) text() string { return string(*a) }
