package static

import (
	"fmt"
	"strings"

	"gameserver.relay/relay/internal/config/rule"
	"gameserver.relay/relay/internal/wire/encap"
)

// loadTicketKeys gives the rules their keys. It reads each file once.
func loadTicketKeys(rules []*rule.Rule) error {
	byFile := map[string]string{}
	for _, r := range rules {
		if byFile[r.TicketKeyFile] == "" {
			keys, err := encap.ReadKeys(r.TicketKeyFile)
			if err != nil {
				return fmt.Errorf("%s: ticket-key-file: %w", r.Origin, err)
			}
			lines := make([]string, len(keys))
			for i, key := range keys {
				lines[i] = string(key)
			}
			byFile[r.TicketKeyFile] = strings.Join(lines, "\n")
		}
		r.Tickets.Keys = byFile[r.TicketKeyFile]
	}
	return nil
}
