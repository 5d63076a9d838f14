package keypair

import (
	"maps"
	"sync"
)

// Store has an edge's pairs, by the names that routes use. Each source of
// routes has a prefix of its own for those names. The zero value is ready, and it is safe for concurrent use.
type Store struct {
	mu    sync.RWMutex
	pairs map[string]*Pair
	errs  map[string]error

	failures uint64
}

// Get returns nil if there is no such pair.
func (s *Store) Get(name string) *Pair {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.pairs[name]
}

// Set adds or replaces a pair, and clears its error. Connections that were made with the old one go on.
func (s *Store) Set(name string, p *Pair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pairs == nil {
		s.pairs = map[string]*Pair{}
	}
	s.pairs[name] = p
	delete(s.errs, name)
}

// SetErr records why the newest version of a pair was refused, until the next Set or Remove. The pair stays.
func (s *Store) SetErr(name string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.errs == nil {
		s.errs = map[string]error{}
	}
	if last := s.errs[name]; last == nil || last.Error() != err.Error() {
		s.failures++
	}
	s.errs[name] = err
}

// Failures counts the calls of SetErr, except those that repeat a pair's error, as a retry does.
func (s *Store) Failures() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.failures
}

// Err returns what SetErr has recorded, or nil. It never has a key in it.
func (s *Store) Err(name string) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.errs[name]
}

// Remove does nothing if there is no such pair.
func (s *Store) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pairs, name)
	delete(s.errs, name)
}

// All returns a copy of the store's contents.
func (s *Store) All() map[string]*Pair {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.pairs)
}
