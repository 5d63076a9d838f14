package xds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// formatRefusals writes a NACK's message as Envoy does: "name: reason", a line each.
func formatRefusals(refused map[string]error) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		lines = append(lines, fmt.Sprintf("%.200s: %v", name, refused[name]))
	}
	return strings.Join(lines, "\n")
}

// parseRefusals returns the reason that a NACK gives for each of the resources
// that were sent. One that names none of them refuses them all.
func parseRefusals(message string, sent map[string]bool) map[string]string {
	const maxReason = 300
	reasons := map[string]string{}
	for line := range strings.Lines(message) {
		before, reason, _ := strings.Cut(line, ": ")
		if name := before[strings.LastIndexByte(before, ' ')+1:]; sent[name] { // Envoy's first line has a preamble
			reasons[name] = fmt.Sprintf("%.*s", maxReason, strings.TrimSpace(reason))
		}
	}
	if len(reasons) == 0 {
		reason := fmt.Sprintf("%.*s", maxReason, message)
		for name := range sent {
			reasons[name] = reason
		}
	}
	return reasons
}
