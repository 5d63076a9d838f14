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
	Unknown State = "unknown" // no check has ended yet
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

// Verdict is a backend's state, and when it got there.
type Verdict struct {
	State   State
	Since   time.Time
	Failure // the last one, while it is dead
}

// Status is the verdict on one backend.
type Status struct {
	Backend netip.AddrPort
	Verdict
}

// after returns the verdict that follows a check. streak counts the results
// in a row that have gone against the verdict, before the check and after it.
//
// The first result decides by itself. A process that has just started would otherwise
// send players to a backend that the last process knew to be dead.
func (v Verdict) after(f Failure, streak int, check route.HealthCheck, now time.Time) (Verdict, int) {
	shown, needed := Alive, check.Rise
	if f != (Failure{}) {
		shown, needed = Dead, check.Fall
	}
	switch {
	case shown == v.State:
		return Verdict{v.State, v.Since, f}, 0
	case v.State == Unknown || streak+1 >= int(needed):
		return Verdict{shown, now, f}, 0
	}
	return v, streak + 1
}
