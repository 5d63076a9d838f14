package forward

import (
	"sync/atomic"

	"gameserver.relay/relay/internal/forward/meter"
)

// crowded has strangers evicted, for the cap that reason names. Any worker may
// hold them, so all are asked. One that has evicted asks again, since the turn
// may now be another's. A request that is waiting isn't repeated, or a flood
// would fill the mailbox.
func (f *Forwarder) crowded(reason meter.Reason, shards []*shard) {
	ask := func(w *worker, asked *atomic.Bool, shed func() bool) {
		if asked.Swap(true) {
			return
		}
		w.loop.Post(func() {
			if asked.Store(false); shed() {
				f.crowded(reason, shards)
			}
		})
	}
	if reason == meter.SessionLimit {
		for _, w := range f.workers {
			ask(w, &w.askedToShed, func() bool { return w.udp.Shed(&f.all, len(f.workers)) })
		}
		return
	}
	for _, s := range shards {
		ask(s.worker, &s.askedToShed, func() bool { l, ok := s.udp(); return ok && l.Shed() })
	}
}
