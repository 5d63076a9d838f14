package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// table prints as Markdown. Its first row is the header.
type table [][]string

func (t table) String() string {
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
	for _, row := range slices.Concat(t[:1], table{rule}, t[1:]) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}

// spread gives the median of values, and their range.
func spread(format string, values []float64) string {
	if len(values) == 0 {
		return ""
	}
	v, n := slices.Sorted(slices.Values(values)), len(values)
	return fmt.Sprintf(format+" ("+format+" to "+format+")", (v[(n-1)/2]+v[n/2])/2, v[0], v[n-1])
}

// groupBy keeps the order in which keys and items first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	for _, item := range items {
		i := slices.IndexFunc(groups, func(g []T) bool { return key(g[0]) == key(item) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
