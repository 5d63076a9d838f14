// Package config turns flags, the environment and a file into settings and
// static routes.
package config

import (
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/route"
)

const day = 24 * time.Hour

// Settings are the choices of `relay serve`.
type Settings struct {
	Config          string
	ResolveInterval time.Duration

	Workers        int
	MaxSessions    int
	IdleTimeout    time.Duration
	ConnectTimeout time.Duration
	TCPKeepalive   time.Duration

	Kubernetes       bool
	Kubeconfig       string
	Namespace        string
	WatchNamespaces  []string
	Ports            route.PortRange
	PublicAddresses  []string
	Selector         string
	Options          []string // KEY=VALUE
	Quarantine       time.Duration
	AllowHostNetwork bool
	StatusAddress    bool

	Admin     string
	LogLevel  slog.Level
	LogFormat string

	forward []Rule
	file    file // as read at start-up
	watcher watcher
	places  map[string]string // where each given setting came from, by flag name
}

// Flags defines a flag for each setting, and gives each its default.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	toggle := func(p *bool, name, initial, usage string) {
		flags.VarPF(one(p, "bool", initial, parseBool), name, "", usage).NoOptDefVal = "true"
	}

	flags.Var(many(&s.forward, "ROUTE", separated(ParseRule)), "forward", "a static route, "+RuleSyntax+"; repeatable")
	flags.Var(one(&s.Config, "FILE", "", verbatim), "config", "YAML or JSON routes and settings; routes reload on change and on SIGHUP")
	flags.Var(Duration(&s.ResolveInterval, "5s", 100*time.Millisecond, day), "resolve-interval", "how often routes' host names are looked up")

	toggle(&s.Kubernetes, "kubernetes", "", "give Agones GameServers public ports")
	flags.Var(one(&s.Kubeconfig, "FILE", "", verbatim), "kubeconfig", "the cluster to use (default $KUBECONFIG, ~/.kube/config, or the pod's own)")
	flags.Var(one(&s.Namespace, "NAME", "", verbatim), "namespace", "where RelayPort objects are kept (default the context's, or the pod's own)")
	flags.Var(many(&s.WatchNamespaces, "NAME", separated(verbatim)), "watch-namespace", "serve only this namespace; repeatable (default all)")
	flags.Var(one(&s.Ports, "FIRST-LAST", "", route.ParsePortRange), "ports", "the public ports of the default pool")
	flags.Var(many(&s.PublicAddresses, "ADDR", separated(parseHost)), "public-address", "the IP address or DNS name that players dial; repeatable")
	flags.Var(one(&s.Selector, "LABELS", "", verbatim), "selector", "also expose GameServers with these labels")
	flags.Var(many(&s.Options, "KEY=VALUE", words), "option", "the pool's default for a server option, such as forward-when=allocated; repeatable")
	flags.Var(Duration(&s.Quarantine, "", 0, 30*day), "quarantine", "how long a freed port rests (default the idle timeout)")
	toggle(&s.AllowHostNetwork, "allow-host-network", "", "forward to Pods on the host network, whose address is their node's")
	toggle(&s.StatusAddress, "status-address", "true", "add the public address to each GameServer's status.addresses")

	flags.Var(Count(&s.Workers, "", 0, 1024), "workers", "event loops (default one for each usable CPU)")
	flags.Var(Count(&s.MaxSessions, "500000", 1, 100_000_000), "max-sessions", "UDP sessions and TCP connections together")
	flags.Var(Duration(&s.IdleTimeout, "60s", 10*time.Millisecond, day), "idle-timeout", "silence that ends a UDP session")
	// Five seconds allow for two lost SYNs.
	flags.Var(Duration(&s.ConnectTimeout, "5s", 10*time.Millisecond, time.Hour), "connect-timeout", "how long a TCP backend has to accept")
	// Probes come before the shortest idle timeouts of load balancers, which are a minute.
	flags.Var(Duration(&s.TCPKeepalive, "30s", time.Second, 9*time.Hour), "tcp-keepalive", "silence before a TCP peer is probed; a dead one lasts three times this")

	flags.Var(one(&s.Admin, "ADDR", "127.0.0.1:8000", parseBindAddress), "admin", "where /livez, /readyz, /metrics and /routes are served")
	flags.Var(one(&s.LogLevel, "LEVEL", "info", parseLevel), "log-level", "debug, info, warn or error")
	flags.Var(choice(&s.LogFormat, "text", "json"), "log-format", "the form of log lines")
}

// fileFlags returns throwaway flags for the settings that a file may hold.
func fileFlags() map[string]*pflag.Flag {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(Settings).Flags(set)
	flags := map[string]*pflag.Flag{}
	set.VisitAll(func(f *pflag.Flag) { flags[f.Name] = f })
	delete(flags, "config")
	delete(flags, "forward") // the file has "routes"
	return flags
}
