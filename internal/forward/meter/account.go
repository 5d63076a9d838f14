package meter

// Account is where outcomes are entered: with the worker, and with the route if there is one.
type Account struct {
	Counters *Counters
	Tally    *Tally // may be nil
}

// Forwarded counts a datagram, or with no packets a part of a stream.
func (a Account) Forwarded(d Direction, packets, bytes uint64) {
	a.Counters.Packets[d] += packets
	a.Counters.Bytes[d] += bytes
	if a.Tally != nil {
		a.Tally.Forwarded(d, packets, bytes)
	}
}

// Dropped counts datagrams, or connections that are turned away.
func (a Account) Dropped(r Reason, n uint64) {
	a.Counters.Drops[r] += n
	if a.Tally != nil && n > 0 {
		a.Tally.Dropped(r, n)
	}
}
