package route

import (
	"fmt"
	"strings"
)

// Protocol is a transport protocol.
type Protocol uint8

// The protocols. A server may declare SCTP, but no route has it.
const (
	UDP Protocol = iota
	TCP
	SCTP
)

func (p Protocol) String() string { return [...]string{"udp", "tcp", "sctp"}[p] }

// Upper is the protocol's name as Kubernetes spells it.
func (p Protocol) Upper() string { return strings.ToUpper(p.String()) }

// ParseProtocols reads "udp", "tcp" or "tcpudp", in any letter case.
func ParseProtocols(s string) ([]Protocol, error) {
	switch strings.ToLower(s) {
	case "udp":
		return []Protocol{UDP}, nil
	case "tcp":
		return []Protocol{TCP}, nil
	case "tcpudp":
		return []Protocol{TCP, UDP}, nil
	}
	return nil, fmt.Errorf("unknown protocol %.40q: use udp, tcp or tcpudp", s)
}
