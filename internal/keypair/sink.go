package keypair

// Sink takes a source's pairs by name: an edge's Store, or an xDS server that passes them on. It is safe for concurrent use.
// A source sets a pair before any route that uses it, and removes it after the last.
type Sink interface {
	Set(name string, p *Pair)
	Remove(name string)
}
