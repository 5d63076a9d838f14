package health

import (
	"net/netip"
	"time"

	"gameserver.relay/relay/internal/route"
)

// State is what the checks have shown of a backend.
type State string

// The states.
const (
	Unknown State = "unknown" // the first checks have yet to decide
	Alive   State = "alive"
	Dead    State = "dead"
)

// States lists every State.
var States = []State{Unknown, Alive, Dead}

// Cause is the kind of a failure.
type Cause string

// The causes.
const (
	Refused     Cause = "refused"
	Timeout     Cause = "timeout"
	Unreachable Cause = "unreachable"
	WrongAnswer Cause = "wrong_answer"
	NoSidecar   Cause = "no_sidecar"
)

// Failure is why a check has failed. The zero value is a check that has passed.
type Failure struct {
	Cause  Cause
	Detail string // for an operator, with any bytes from the backend quoted
}

// Status is a backend's state, and when it got there.
type Status struct {
	State   State
	Since   time.Time
	Failure // the last one, while it is dead
}

// BackendStatus is the status of one backend.
type BackendStatus struct {
	Backend netip.AddrPort
	Status
}

// after returns the status that follows a check. streak counts the results
// in a row that have gone against the status, before the check and after it.
//
// While the state is unknown, a pass or a refusal decides by itself, so that a process that has just
// started soon stops sending players to a closed port. Any other failure may be one lost datagram.
func (v Status) after(f Failure, streak int, check route.HealthCheck, now time.Time) (Status, int) {
	shown, needed := Alive, check.Rise
	if f != (Failure{}) {
		shown, needed = Dead, check.Fall
	}
	switch {
	case shown == v.State:
		return Status{v.State, v.Since, f}, 0
	case v.State == Unknown && (shown == Alive || f.Cause == Refused), streak+1 >= int(needed):
		return Status{shown, now, f}, 0
	}
	return v, streak + 1
}
