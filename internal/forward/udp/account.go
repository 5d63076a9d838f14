package udp

import (
	"gameserver.relay/relay/internal/forward/meter"
	"gameserver.relay/relay/internal/route"
)

// lastRecord is that of a session which has ended while the batch may still have some of its datagrams.
type lastRecord struct {
	meter.Session
	route route.Route
	why   meter.End
}

// endedSession waits for the end of the batch.
type endedSession struct {
	usage  *meter.Usage
	record *lastRecord // nil without a session log
}

// recordEnd gives the session log the session's last record, once its datagrams have been sent.
func (s *Session) recordEnd(why meter.End) {
	w, ended := s.listener.worker, endedSession{usage: &s.usage}
	if w.options.SessionLog != nil {
		ended.record = &lastRecord{s.Describe(), s.listener.Gate.Route, why}
	}
	if w.ended = append(w.ended, ended); w.batch.Empty() {
		w.flushRecords()
	}
}

func (w *Worker) flushRecords() {
	for _, s := range w.ended {
		if r := s.record; r != nil {
			r.Packets, r.Bytes, r.Drops = s.usage.Packets, s.usage.Bytes, w.batch.SessionDrops.Of(s.usage)
			w.options.SessionLog.Record(&r.route, r.Session, r.why)
		}
		w.batch.SessionDrops.Forget(s.usage)
	}
	clear(w.ended)
	w.ended = w.ended[:0]
}

// totalUsage includes the fast path's.
func (s *Session) totalUsage() meter.Usage {
	usage := s.usage
	if s.inFastPath() {
		s.ext.fastPath.AddTo(&usage)
	}
	return usage
}
