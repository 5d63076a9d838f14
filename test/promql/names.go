package promql

import (
	"regexp"
	"strings"
)

// Selector is a metric, and the conditions on its labels.
type Selector struct {
	Metric   string
	Matchers []Matcher
}

// Matcher is a label and the values that it is compared with: several, for "a|b".
type Matcher struct {
	Label  string
	Values []string
}

var (
	grouping = regexp.MustCompile(`\b(?:by|without|on|ignoring) \(([^)]*)\)`)
	syntax   = regexp.MustCompile(`\w+\(|\[[^]]*\]|\b(?:sum|min|max|count|group|and|or|unless)\b`)
	selector = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\{[^}]*\})?`)
	matcher  = regexp.MustCompile(`(\w+) *(?:=|!=|=~|!~) *"([^"]*)"`)
)

// Selectors returns what the query reads. A word of PromQL that it doesn't
// know is taken for a metric, so that no metric can be missed.
func (q Query) Selectors() (selectors []Selector) {
	bare := syntax.ReplaceAllString(grouping.ReplaceAllString(q.Expr, " "), " ")
	for _, match := range selector.FindAllStringSubmatch(bare, -1) {
		s := Selector{Metric: match[1]}
		for _, m := range matcher.FindAllStringSubmatch(match[2], -1) {
			s.Matchers = append(s.Matchers, Matcher{m[1], strings.Split(m[2], "|")})
		}
		selectors = append(selectors, s)
	}
	return selectors
}

// Grouped returns the labels that the query groups or joins by.
func (q Query) Grouped() (labels []string) {
	for _, match := range grouping.FindAllStringSubmatch(q.Expr, -1) {
		labels = append(labels, Find(`(\w+)`, match[1])...)
	}
	return labels
}
