package discovery

import (
	"errors"
	"fmt"
	"strings"
)

// maxItems is twice the most ports that a server can have, on both protocols.
const maxItems = 256

// SplitList returns the items of an annotation's list of ports, which has commas or
// line breaks between them, and perhaps after the last.
func SplitList(text string) (items []string, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if items = append(items, item); len(items) > maxItems {
			return nil, fmt.Errorf("the list has more than %d items", maxItems)
		}
	}
	if items == nil {
		return nil, errors.New("the list is empty")
	}
	return items, nil
}
