package certfile

import (
	"strings"

	"gameserver.relay/relay/internal/keypair"
)

// Export returns the pairs that have come from files, for the process that takes over. The result is secret.
func Export(store *keypair.Store) map[string][]byte {
	exported := map[string][]byte{}
	for name, pair := range store.All() {
		if strings.HasPrefix(name, namePrefix) {
			exported[name] = pair.PEM()
		}
	}
	return exported
}

// Import adds another process's Export, so that a take-over doesn't depend on the files being good just then.
// It skips a pair that this version refuses. That matters only if its files are bad too, which the Watcher will say.
func Import(store *keypair.Store, exported map[string][]byte) {
	for name, text := range exported {
		if pair, err := keypair.Parse(text, text); err == nil && strings.HasPrefix(name, namePrefix) {
			store.Set(name, pair)
		}
	}
}
