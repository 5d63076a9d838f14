package forward

import "gameserver.relay/relay/internal/forward/meter"

// crowded has strangers evicted, for the cap that reason names. Any worker may
// hold them, so all are asked. One that has evicted asks again, since the turn
// may now be another's.
func (f *Forwarder) crowded(reason meter.Reason, shards []*shard) {
	ask := func(w *worker, shed func() bool) {
		w.loop.Post(func() {
			if shed() {
				f.crowded(reason, shards)
			}
		})
	}
	if reason == meter.SessionLimit {
		for _, w := range f.workers {
			ask(w, func() bool { return w.udp.Shed(&f.all, len(f.workers)) })
		}
		return
	}
	for _, s := range shards {
		ask(s.worker, func() bool { return s.udp != nil && s.udp.Shed() })
	}
}
