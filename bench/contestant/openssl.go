package contestant

import (
	"os"
	"path/filepath"

	"gameserver.relay/relay/bench/lab"
)

// opensslConfig has OpenSSL make one session ticket for each handshake, as crypto/tls does, and not its default of two.
const opensslConfig = `openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
NumTickets = 1
`

// launchWithOpenSSL is launch for a program that ends TLS with OpenSSL.
func launchWithOpenSSL(l *lab.Lab, p Plan, config string, command ...string) (*Running, error) {
	path := filepath.Join(l.Dir, "openssl.cnf")
	if err := os.WriteFile(path, []byte(opensslConfig), 0o600); err != nil {
		return nil, err
	}
	return launch(l, p, config, "env", append([]string{"OPENSSL_CONF=" + path}, command...)...)
}
