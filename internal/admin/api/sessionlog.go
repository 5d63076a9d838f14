package api

import "fmt"

// SessionLog is the state of an edge's session log, since the process started.
type SessionLog struct {
	Written    uint64 `json:"written"` // lines
	Lost       uint64 `json:"lost"`
	Unanswered uint64 `json:"unanswered"` // lines that a summary stands for, for this reason
	OverRate   uint64 `json:"over_rate"`  // likewise
	Error      string `json:"error,omitempty"`
}

// Problem says what is wrong with the log of the named edge. It is empty if nothing is, or if l is nil.
func (l *SessionLog) Problem(edge string) string {
	switch {
	case l == nil:
	case l.Error != "":
		return fmt.Sprintf("%s can't write its session log, and has lost %d of its lines: %s", edge, l.Lost, l.Error)
	case l.Lost > 0:
		return fmt.Sprintf("%s has lost %d of its session log's lines, and has their traffic only in summaries", edge, l.Lost)
	}
	return ""
}
