package config

import (
	"errors"
	"regexp"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/cpuset"

	"gameserver.relay/relay/internal/config/flags"
	"gameserver.relay/relay/internal/config/schema"
)

// maxCPU is the highest that an affinity mask has room for.
const maxCPU = 1023

// TLS is the settings that all of an edge's routes that end TLS share.
type TLS struct {
	MaxHandshakes    int
	HandshakeTimeout time.Duration
	CPUs             []int // nil for any
}

func (t *TLS) flags(fs *pflag.FlagSet) {
	fs.Var(flags.Count(&t.MaxHandshakes, "1024", 1, 1_000_000), "tls-max-handshakes", "TLS handshakes in progress, at up to 100 kB each")
	// Ten seconds allow for a few retransmissions in each of two round trips.
	fs.Var(flags.Duration(&t.HandshakeTimeout, "10s", 10*time.Millisecond, time.Hour), "tls-handshake-timeout", "how long a client has for its TLS handshake")
	fs.Var(flags.One(&t.CPUs, "LIST", "", parseCPUs).As(schema.AnyOf(schema.Integer(0, maxCPU), schema.String)), "tls-cpus", "keep all work on TLS to these CPUs, as in 6,7 or 4-7 (default any)")
}

func parseCPUs(text string) ([]int, error) {
	errForm := errors.New("want the numbers of CPUs, as in 6,7 or 4-7")
	if longNumber.MatchString(text) { // a huge range would take all memory
		return nil, errForm
	}
	set, err := cpuset.Parse(text)
	if cpus := set.List(); err == nil && len(cpus) > 0 && cpus[len(cpus)-1] <= maxCPU {
		return cpus, nil
	}
	return nil, errForm
}

var longNumber = regexp.MustCompile(`\d{5}`)
