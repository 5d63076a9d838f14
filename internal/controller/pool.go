package controller

import (
	"time"

	"gameserver.relay/relay/internal/route"
)

// Pool is a range of public ports, and the terms on which servers get them.
type Pool struct {
	Name       string
	Ports      route.PortRange
	Addresses  []string // what players dial: IP addresses or DNS names
	Quarantine time.Duration
	Defaults   ServerOptions
}
