package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"gameserver.relay/relay/internal/controller/event"
	"gameserver.relay/relay/internal/controller/spec"
	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// WithdrawnTickets remembers each locked server's withdrawn players, so that
// no mistake in its annotation lets one back in. It is safe for concurrent use.
//
// The lists aren't stored, since that would cost a write for a player. So a new
// leader that finds an invalid annotation can't tell who is missing, and admits no new player.
type WithdrawnTickets struct {
	budget *Budget

	mu       sync.Mutex
	byServer map[discovery.Key]withdrawnList
}

type withdrawnList struct {
	owner    types.UID
	players  string // one on each line
	complete bool   // it has everyone who was in the last valid annotation
	err      error
}

// NewWithdrawnTickets returns an empty WithdrawnTickets, whose lists are charged to budget.
func NewWithdrawnTickets(budget *Budget) *WithdrawnTickets {
	return &WithdrawnTickets{budget: budget, byServer: map[discovery.Key]withdrawnList{}}
}

// Update returns the list for each of a server's locked routes, and whether those may take new players.
// annotations has the server's, or one for each Pod of a shared port, and is empty if the server has been deleted.
func (w *WithdrawnTickets) Update(key discovery.Key, owner types.UID, annotations []string, routes int) (players string, admits bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.byServer[key]
	if l.owner != owner {
		l = withdrawnList{owner: owner}
	}
	if l.err = nil; len(annotations) > 0 {
		l.read(annotations)
	}
	players, admits = l.players, l.complete
	if w.budget.resize(budgetKey(key), routes*len(players), 0) != nil {
		_ = w.budget.resize(budgetKey(key), 0, 0) // only growth is refused
		players, admits = "", false
		l.err = event.Warnf(event.ReasonBudgetSpent, "annotation %s: the edges have no room for the list, so it disconnects nobody, "+
			"and the server takes no new players: shorten it, or those of other servers", discovery.WithdrawnTicketsAnnotation)
	}
	w.byServer[key] = l
	return players, admits
}

// Forget is for a server that has no locked route.
func (w *WithdrawnTickets) Forget(key discovery.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.byServer[key]; known {
		_ = w.budget.resize(budgetKey(key), 0, 0) // only growth is refused
		delete(w.byServer, key)
	}
}

// Err returns an event.Warning if the last Update couldn't do what the server asks for.
func (w *WithdrawnTickets) Err(key discovery.Key) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byServer[key].err
}

// budgetKey is apart from the key of the server's own route, because no object's name has a colon.
func budgetKey(server discovery.Key) discovery.Key {
	return discovery.Key{Namespace: server.Namespace, Name: "withdrawn:" + server.Name}
}

// read replaces the list if the annotations are valid, and otherwise only adds to it.
func (l *withdrawnList) read(annotations []string) {
	var (
		listed  []string
		invalid error
	)
	for _, text := range slices.Compact(slices.Sorted(slices.Values(annotations))) {
		players, err := spec.WithdrawnPlayers(text)
		listed, invalid = append(listed, players...), cmp.Or(invalid, err)
	}
	if invalid == nil {
		if players, fits := addPlayers("", listed); fits {
			l.players, l.complete = players, true
			return
		}
		invalid = fmt.Errorf("the lists of the shared port's Pods have more than %d bytes together", route.MaxWithdrawnLength)
	}
	l.players, _ = addPlayers(l.players, listed)
	consequence := "Until it is corrected, everyone who was withdrawn before stays so"
	if !l.complete {
		consequence = "This controller has seen no valid list, so the server takes no new players until it is corrected"
	}
	l.err = event.Warnf(event.ReasonInvalidOption, "annotation %s: %w. %s", discovery.WithdrawnTicketsAnnotation, invalid, consequence)
}

// addPlayers adds to a list as many as there is room for, and reports whether that is all.
func addPlayers(list string, players []string) (longer string, fits bool) {
	lines := strings.FieldsFunc(list, func(r rune) bool { return r == '\n' })
	has, size, fits := map[string]bool{}, -1, true // the last line has no line break
	for _, line := range lines {
		has[line], size = true, size+len(line)+1
	}
	for _, player := range players {
		switch grown := size + len(player) + 1; {
		case has[player]:
		case grown > route.MaxWithdrawnLength:
			fits = false
		default:
			lines, has[player], size = append(lines, player), true, grown
		}
	}
	return strings.Join(lines, "\n"), fits
}
