// Package event tells a server's owner what has happened to it, as Kubernetes Events.
package event

import (
	"errors"
	"fmt"
)

// The reasons of the Events on a server.
const (
	ReasonAddressAssigned      = "AddressAssigned"
	ReasonAddressLost          = "AddressLost"
	ReasonAgentUnavailable     = "AgentUnavailable"
	ReasonBudgetSpent          = "BudgetSpent"
	ReasonCertificateInvalid   = "CertificateInvalid"
	ReasonDeallocated          = "Deallocated"
	ReasonDeleted              = "Deleted"
	ReasonHostNetworkRefused   = "HostNetworkRefused"
	ReasonInvalidOption        = "InvalidOption"
	ReasonNameTaken            = "NameTaken"
	ReasonNamespaceFull        = "NamespaceFull"
	ReasonNamespaceRefused     = "NamespaceRefused"
	ReasonNoAddress            = "NoAddress"
	ReasonOptionIgnored        = "OptionIgnored"
	ReasonOutboundUnavailable  = "OutboundUnavailable"
	ReasonPoolFull             = "PoolFull"
	ReasonPortTaken            = "PortTaken"
	ReasonPortUnavailable      = "PortUnavailable"
	ReasonTicketKeyUnavailable = "TicketKeyUnavailable"
	ReasonTokenRefused         = "TokenRefused"
	ReasonWriteFailed          = "WriteFailed"
)

// Warning is an error that becomes a Warning Event on the server. Unlike other
// errors it isn't retried, because whatever resolves it queues the server anyway.
type Warning struct {
	Reason string
	Err    error
}

// Warn makes a Warning of err. It returns nil if err is nil.
func Warn(reason string, err error) error {
	if err == nil {
		return nil
	}
	return &Warning{reason, err}
}

// Warnf returns a Warning whose message is formatted as by fmt.Errorf.
func Warnf(reason, format string, args ...any) error {
	return Warn(reason, fmt.Errorf(format, args...))
}

func (w *Warning) Error() string { return w.Err.Error() }
func (w *Warning) Unwrap() error { return w.Err }

// IsWarning reports whether err is or wraps a Warning.
func IsWarning(err error) bool {
	_, is := errors.AsType[*Warning](err)
	return is
}

// NoAddress is the Warning for a pool whose load balancer has no address.
func NoAddress(pool string) error {
	return Warnf(ReasonNoAddress, "the load balancer of pool %q has no address", pool)
}
