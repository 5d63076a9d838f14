package contestant

import (
	"fmt"
	"strings"

	"gameserver.relay/relay/bench/lab"
)

// haproxy forwards no UDP. It splices when it sees fit, and always in a bulk transfer.
func haproxy() Contestant {
	version, err := versionOf("haproxy", "-v")
	return Contestant{
		Name: "haproxy", Version: version, Missing: err,
		Can: func(p Plan) bool { return !p.UDP && !p.Churn },
		Start: func(l *lab.Lab, p Plan) (*Running, error) {
			return launch(l, p, haproxyConfig(p), "haproxy", "-db", "-f", configFile(l))
		},
	}
}

func haproxyConfig(p Plan) string {
	var b strings.Builder
	fmt.Fprintf(&b, `global
  nbthread 1
  tune.pipesize 1048576
defaults
  mode tcp
  option splice-auto
  option tcp-smart-connect
  timeout connect 5s
  timeout client %ds
  timeout server %[1]ds
`, p.idleSeconds())
	if p.Bulk {
		b.WriteString("  option splice-request\n  option splice-response\n")
	}
	for i := range p.Servers {
		fmt.Fprintf(&b, "listen game%d\n  bind :%d\n  server game %s\n", i, lab.PublicAddr(i).Port(), lab.ServerAddr(i))
	}
	return b.String()
}
