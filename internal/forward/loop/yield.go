package loop

import (
	"time"
	_ "unsafe" // for go:linkname
)

// yieldInterval is well within the 10 ms after which the runtime preempts a
// goroutine. Being preempted costs a worker a signal, a few thread wake-ups and
// usually a move to another thread, all while packets wait.
const yieldInterval = 4 * time.Millisecond

// yield starts a new time slice. Unlike runtime.Gosched it wakes no other thread,
// and keeps the goroutine on its P. The runtime promises to keep this entry point.
//
//go:linkname yield runtime.goyield
func yield()
