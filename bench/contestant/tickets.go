package contestant

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gameserver.relay/relay/bench/lab"
	"gameserver.relay/relay/bench/load"
)

// ticketKeyFile is beside the config file.
const ticketKeyFile = "ticket-keys"

func writeTicketKey(l *lab.Lab) error {
	return os.WriteFile(filepath.Join(l.Dir, ticketKeyFile), []byte(load.TicketKey), 0o600)
}

func relayTicketRoutes(p Plan) string {
	var b strings.Builder
	for i := range p.Servers {
		fmt.Fprintf(&b, "  - {name: %s, protocol: udp, listen: %d, to: '%s', ticket-key-file: %s}\n",
			load.ServerName(i), p.public(i).Port(), p.target(i), ticketKeyFile)
	}
	return b.String()
}
