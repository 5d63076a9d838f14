package keypair

import (
	"fmt"
	"strings"
	"sync"

	"gameserver.relay/relay/internal/route"
)

// SuppliedPrefix starts the name of each pair that a controller supplies.
const SuppliedPrefix = "secret:"

// CheckSuppliedName refuses a name that is not a controller's to set or to use, such as that of a static route's pair.
func CheckSuppliedName(name string) error {
	if !strings.HasPrefix(name, SuppliedPrefix) {
		return fmt.Errorf("the certificate name %.100q doesn't start with %q", name, SuppliedPrefix)
	}
	return nil
}

// Supplied is the part of a Store that a controller fills. It is a Sink, and is safe for concurrent use.
//
// It keeps a pair that the controller has removed for as long as a route names it. A new leader that
// finds a Secret damaged has no last good version to send, and the edges' copies are then the only ones.
type Supplied struct {
	store *Store

	mu        sync.Mutex
	named     map[route.Key][]string // by each route that ends TLS
	users     map[string]int         // how many of those name a pair
	withdrawn map[string]bool        // in the store only for the sake of those
}

// NewSupplied returns a Supplied with no pairs and no routes.
func NewSupplied(store *Store) *Supplied {
	return &Supplied{store: store, named: map[route.Key][]string{}, users: map[string]int{}, withdrawn: map[string]bool{}}
}

// Set adds or replaces a pair.
func (s *Supplied) Set(name string, p *Pair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.withdrawn, name)
	s.store.Set(name, p)
}

// Remove frees a pair once no route names it.
func (s *Supplied) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[name] > 0 {
		s.withdrawn[name] = true
	} else {
		s.store.Remove(name)
	}
}

// Refuse records why a new version of a pair is of no use. It does nothing if there is no older one, since nothing would then free the record.
func (s *Supplied) Refuse(name string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Has(name) {
		s.store.SetErr(name, err)
	}
}

// Has reports whether the edge has a pair, even one that has been removed.
func (s *Supplied) Has(name string) bool { return s.store.Get(name) != nil }

// Export returns the pairs for another process's Import. The result is secret.
func (s *Supplied) Export() map[string][]byte {
	exported := map[string][]byte{}
	for name, p := range s.store.All() {
		if strings.HasPrefix(name, SuppliedPrefix) {
			exported[name] = p.PEM()
		}
	}
	return exported
}

// Import adds the pairs of the process before this one. No controller has supplied them to
// this process, so the next change of routes frees those that no route names.
func (s *Supplied) Import(exported map[string][]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, text := range exported {
		if err := CheckSuppliedName(name); err != nil {
			return err
		}
		p, err := Parse(text, text)
		if err != nil {
			return fmt.Errorf("this version can't use the certificate %q: %w", name, err)
		}
		s.store.Set(name, p)
		s.withdrawn[name] = true
	}
	return nil
}

// Watch returns a sink that passes routes on to next. All of the controller's routes must go through it, even restored ones.
func (s *Supplied) Watch(next route.Sink) route.Sink { return watchedSink{next, s} }

type watchedSink struct {
	route.Sink
	supplied *Supplied
}

// Apply frees pairs last, so that no handshake finds a route without its pair.
func (w watchedSink) Apply(c route.Change) {
	w.Sink.Apply(c)
	s := w.supplied
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range c.Remove {
		s.setNames(key, nil)
	}
	for i := range c.Set {
		s.setNames(c.Set[i].Key, c.Set[i].Certificates)
	}
	for name := range s.withdrawn {
		if s.users[name] == 0 {
			delete(s.withdrawn, name)
			s.store.Remove(name)
		}
	}
}

func (s *Supplied) setNames(key route.Key, names []string) {
	for _, name := range s.named[key] {
		if s.users[name]--; s.users[name] == 0 {
			delete(s.users, name)
		}
	}
	delete(s.named, key)
	for _, name := range names {
		s.named[key] = names
		s.users[name]++
	}
}
