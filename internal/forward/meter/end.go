package meter

import "gameserver.relay/relay/internal/route"

// End is why a session has ended.
type End uint8

// The causes. Ongoing is the absence of one.
const (
	Ongoing   End = iota
	EndIdle       // UDP
	EndClosed     // TCP, by both sides
	EndPlayerReset
	EndServerReset
	EndTimeout // a TCP peer has stopped answering
	EndMaxAge
	EndFailed      // it never reached a backend, or broke its protocol
	EndRouteChange // its route or its backend has gone, or its token
	EndLimit       // a limit needed its place
	EndDenied
	EndKicked
	EndBanned
	EndReplaced // by another session of the same player, here or on a peer
	EndShutdown
	EndHandover // it goes on in another process
)

var endNames = [...]string{
	Ongoing: "ongoing", EndIdle: "idle", EndClosed: "closed", EndPlayerReset: "player_reset", EndServerReset: "server_reset",
	EndTimeout: "timeout", EndMaxAge: "max_age", EndFailed: "failed", EndRouteChange: "route_changed", EndLimit: "limit",
	EndDenied: "denied", EndKicked: "kicked", EndBanned: "banned", EndReplaced: "replaced", EndShutdown: "shutdown", EndHandover: "handed_over",
}

func (e End) String() string { return endNames[e] }

// End is the cause of an eviction or a refusal for this reason.
func (r Reason) End() End {
	switch r {
	case Denied, WithdrawnTicket:
		return EndDenied
	case UnknownToken:
		return EndRouteChange
	}
	return EndLimit
}

// SessionLog is told of sessions on their workers, so it must not block. It must copy what it needs of the route.
// A session's last record comes after all its traffic has been counted.
type SessionLog interface {
	Record(*route.Route, Session, End)
}
