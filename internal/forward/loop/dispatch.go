package loop

import (
	"time"

	"golang.org/x/sys/unix"
)

// backlogTime is how long a round goes on starting handlers that aren't batched.
// A hundred bulk transfers would otherwise hold datagrams for milliseconds.
const backlogTime = 100 * time.Microsecond

// dispatch runs the batched handlers, and puts the others in the backlog.
func (l *Loop) dispatch(events []unix.EpollEvent) {
	for _, e := range events {
		switch w := &l.watches[e.Fd]; {
		case w.serial != e.Pad:
		case w.batched:
			w.handler.Ready(e.Events)
		default:
			if w.pending == 0 {
				l.backlog = append(l.backlog, e.Fd)
			}
			w.pending |= e.Events
		}
	}
}

// workOffBacklog runs handlers in turn until the time is up, and always at least one.
func (l *Loop) workOffBacklog() {
	if len(l.backlog) == 0 {
		return
	}
	done := 0
	for start := time.Since(epoch); done < len(l.backlog); {
		w := &l.watches[l.backlog[done]]
		done++
		if events := w.pending; events != 0 { // or it has been closed since
			w.pending = 0
			w.handler.Ready(events)
		}
		if time.Since(epoch)-start > backlogTime {
			break
		}
	}
	l.backlog = l.backlog[:copy(l.backlog, l.backlog[done:])]
}
