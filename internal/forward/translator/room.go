package translator

import (
	"errors"
	"time"

	"gameserver.relay/relay/internal/forward/nat"
	"gameserver.relay/relay/internal/route"
)

const (
	// evictionSample is how many flows are looked at for one that a full table can do without.
	evictionSample = 16
	// answerTime is how long a new flow is safe from that.
	answerTime = time.Second
)

var errTableFull = errors.New("the Pod's translation table is full")

// put adds one of the flow's entries. A flow that moves always finds room, if need be in the place of its last edge.
func (f *flow) put(match nat.Tuple, e *nat.Entry) error {
	t := f.translator
	if t.table.Put(match, e) == nil {
		return nil
	}
	if !t.evictOne(f) && f.edge.IsValid() && e.Flags&nat.ToPlayer == 0 {
		t.table.Delete(f.fromEdge(f.edge))
	}
	if t.table.Put(match, e) != nil {
		return errTableFull
	}
	return nil
}

// evictOne removes a flow that has ended, or that a flood has made.
func (t *Translator) evictOne(except *flow) bool {
	looked := 0
	for _, f := range t.flows { // from a random place
		if f != except && f.isExpendable() {
			f.remove()
			return true
		}
		if looked++; looked == evictionSample {
			break
		}
	}
	return false
}

func (f *flow) isExpendable() bool {
	fromPlayer, toPlayer := f.read()
	old := f.translator.loop.Now() > f.movedAt+answerTime
	if f.protocol == route.TCP {
		return ended(&fromPlayer, &toPlayer) || old && !acknowledged(&fromPlayer, &toPlayer)
	}
	return old && toPlayer.LastSeen == nat.Never
}
