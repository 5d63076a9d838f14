// Package markdown prints the benchmarks' tables.
package markdown

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Table prints as Markdown. Its first row is the header.
type Table [][]string

func (t Table) String() string {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	var b strings.Builder
	for _, row := range slices.Concat(t[:1], Table{rule}, t[1:]) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}
