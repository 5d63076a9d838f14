package admit

import "container/list"

// A source with more than heavyPending connections in a queue is the first to lose one.
const heavyPending = 16

// PendingQueue has the connections that are yet to be admitted, such as those whose first bytes
// are awaited, in order of age. Its owner keeps it within a limit. The zero value is ready.
type PendingQueue[T any] struct {
	entries  list.List
	bySource map[Source]*int
}

// Pending is a connection's place in a PendingQueue.
type Pending[T any] struct {
	Source Source

	conn        T
	element     *list.Element
	sourceCount *int
}

// Len is the number of connections.
func (q *PendingQueue[T]) Len() int { return q.entries.Len() }

// Add puts a connection at the end.
func (q *PendingQueue[T]) Add(conn T, source Source) *Pending[T] {
	if q.bySource == nil {
		q.bySource = map[Source]*int{}
	}
	if q.bySource[source] == nil {
		q.bySource[source] = new(int)
	}
	p := &Pending[T]{Source: source, conn: conn, sourceCount: q.bySource[source]}
	p.element = q.entries.PushBack(p)
	*p.sourceCount++
	return p
}

// Remove undoes Add. It does nothing for nil.
func (q *PendingQueue[T]) Remove(p *Pending[T]) {
	if p == nil {
		return
	}
	q.entries.Remove(p.element)
	if *p.sourceCount--; *p.sourceCount == 0 {
		delete(q.bySource, p.Source)
	}
}

// Heavy reports whether a source has more than its share of a queue with that limit.
func (q *PendingQueue[T]) Heavy(source Source, limit int) bool {
	count := q.bySource[source]
	return count != nil && isHeavy(*count, limit)
}

func isHeavy(count, limit int) bool { return count > min(heavyPending, limit/4) }

// Victim returns the oldest connection of any heavy source, or else the oldest of all, since
// a real player is pending only for a moment. The queue must not be empty.
func (q *PendingQueue[T]) Victim(limit int) (conn T, heavy bool) {
	for e := q.entries.Front(); e != nil; e = e.Next() {
		if p := e.Value.(*Pending[T]); isHeavy(*p.sourceCount, limit) {
			return p.conn, true
		}
	}
	return q.entries.Front().Value.(*Pending[T]).conn, false
}
