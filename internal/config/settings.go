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

// Command is a command that has Settings.
type Command uint8

// The commands. Each has flags of its own, and its file has the same keys.
const (
	Serve Command = iota
	Controller
)

// Settings are the choices of one command.
type Settings struct {
	Command Command
	Config  string

	// The edge.
	ResolveInterval time.Duration
	Workers         int
	BusyPoll        time.Duration
	Offload         string
	OffloadSessions int
	MaxSessions     int
	IdleTimeout     time.Duration
	ConnectTimeout  time.Duration
	TCPKeepalive    time.Duration
	ReservedPorts   []route.PortRange
	Kubernetes      bool
	XDS, XDSNode    string

	// The controller, in a process of its own or in the edge's.
	Cluster
	WatchNamespaces  []string
	Selector         string
	AllowHostNetwork bool
	StatusAddress    bool
	Pools            []Pool

	// The controller in a process of its own.
	LeaderElect            bool
	XDSListen, XDSIssueFor string
	AckTimeout             time.Duration

	XDSTLSDir string
	Admin     string
	LogLevel  slog.Level
	LogFormat string

	forward []Rule
	pool    Pool // the flags' part of the pools
	file    file // as read at start-up
	watcher watcher
	places  map[string]string // where each given setting came from, by flag name
}

// Cluster says where an install's own objects are.
type Cluster struct {
	Kubeconfig, Namespace, Name string
}

// Flags defines the flags that name an install.
func (c *Cluster) Flags(flags *pflag.FlagSet) {
	flags.Var(one(&c.Kubeconfig, "FILE", "", verbatim), "kubeconfig", "the cluster to use (default $KUBECONFIG, ~/.kube/config, or the pod's own)")
	flags.Var(one(&c.Namespace, "NAME", "", parseLabel(63)), "namespace", "where the relay's own objects are kept (default the context's, or the pod's own)")
	flags.Var(one(&c.Name, "NAME", "relay", parseName(maxInstallName)), "name", "the name of the install, which its Services and Lease have too")
}

// Flags defines a flag for each of the command's settings, and gives each its default.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.Var(one(&s.Config, "FILE", "", verbatim), "config", "a YAML or JSON file of settings, routes and pools")
	if s.Command == Serve {
		s.edgeFlags(flags)
		toggle(flags, &s.Kubernetes, "kubernetes", "", "run the controller in this process, with the flags below")
	} else {
		toggle(flags, &s.LeaderElect, "leader-elect", "true", "work only while holding the install's Lease")
		flags.Var(one(&s.XDSListen, "ADDR", "127.0.0.1:18000", parseBindAddress), "xds-listen", "where edges get their routes")
		flags.Var(one(&s.XDSIssueFor, "HOST", "", parseHost), "xds-issue-for", "issue certificates for mutual TLS with edges that dial this name, and keep them in Secrets")
		flags.Var(Duration(&s.AckTimeout, "5s", 100*time.Millisecond, time.Hour), "ack-timeout", "how long the ready label waits for an edge")
	}
	s.controllerFlags(flags)
	flags.Var(one(&s.XDSTLSDir, "DIR", "", verbatim), "xds-tls-dir", "a folder with tls.crt, tls.key and ca.crt, for mutual TLS on xDS")
	flags.Var(one(&s.Admin, "ADDR", "127.0.0.1:8000", parseBindAddress), "admin", "where probes, metrics and routes are served")
	flags.Var(one(&s.LogLevel, "LEVEL", "info", parseLevel), "log-level", "debug, info, warn or error")
	flags.Var(choice(&s.LogFormat, "text", "json"), "log-format", "the form of log lines")
}

func (s *Settings) edgeFlags(flags *pflag.FlagSet) {
	flags.Var(many(&s.forward, "ROUTE", separated(ParseRule)), "forward", "a static route, "+RuleSyntax+"; repeatable")
	flags.Var(Duration(&s.ResolveInterval, "5s", 100*time.Millisecond, day), "resolve-interval", "how often routes' host names are looked up")
	flags.Var(one(&s.XDS, "HOST:PORT", "", parseDialAddress), "xds", "take routes from this control plane")
	flags.Var(one(&s.XDSNode, "ID", "", verbatim), "xds-node", "the node ID to give the control plane (default the host name)")

	flags.Var(Count(&s.Workers, "", 0, 1024), "workers", "event loops (default one for each usable CPU)")
	flags.VarPF(one(&s.BusyPoll, "DURATION", "", parseBusyPoll), "busy-poll", "", "poll for this long after each packet, and don't sleep: lower latency, for a CPU a worker").NoOptDefVal = defaultBusyPoll.String()
	flags.Var(choice(&s.Offload, "off", "auto", "on"), "offload", "have the kernel forward established UDP sessions; auto does where it can")
	flags.Var(Count(&s.OffloadSessions, "65536", 1, 4_000_000), "offload-sessions", "how many the kernel has room for, at 512 bytes each")
	flags.Var(Count(&s.MaxSessions, "500000", 1, 100_000_000), "max-sessions", "UDP sessions and TCP connections together")
	flags.Var(Duration(&s.IdleTimeout, "60s", 10*time.Millisecond, day), "idle-timeout", "silence that ends a UDP session")
	// Five seconds allow for two lost SYNs.
	flags.Var(Duration(&s.ConnectTimeout, "5s", 10*time.Millisecond, time.Hour), "connect-timeout", "how long a TCP backend has to accept")
	// Probes come before the shortest idle timeouts of load balancers, which are a minute.
	flags.Var(Duration(&s.TCPKeepalive, "30s", time.Second, 9*time.Hour), "tcp-keepalive", "silence before a TCP peer is probed; a dead one lasts three times this")
	flags.Var(many(&s.ReservedPorts, "FIRST-LAST", separated(route.ParsePortRange)), "reserved-ports", "never use these as source ports, since routes may need them; repeatable")
}

func (s *Settings) controllerFlags(flags *pflag.FlagSet) {
	s.Cluster.Flags(flags)
	flags.Var(many(&s.WatchNamespaces, "NAME", separated(parseLabel(63))), "watch-namespace", "serve only this namespace; repeatable (default all)")
	flags.Var(one(&s.Selector, "LABELS", "", verbatim), "selector", "also expose GameServers with these labels, in the default pool")
	flags.Var(one(&s.pool.Ports, "FIRST-LAST", "", route.ParsePortRange), "ports", "the public ports of the default pool")
	flags.Var(many(&s.pool.Addresses, "ADDR", separated(parseHost)), "public-address", "publish this IP address or DNS name, and manage no Service; repeatable")
	flags.Var(many(&s.pool.Options, "KEY=VALUE", parseOptions), "option", "the default for a server option, such as forward-when=allocated; repeatable")
	flags.Var(quarantine(&s.pool.Quarantine), "quarantine", "how long a freed port rests (default the idle timeout, 60s)")
	toggle(flags, &s.AllowHostNetwork, "allow-host-network", "", "forward to Pods on the host network, whose address is their node's")
	toggle(flags, &s.StatusAddress, "status-address", "true", "add the public address to each GameServer's status.addresses")
}

func toggle(flags *pflag.FlagSet, p *bool, name, initial, usage string) {
	flags.VarPF(one(p, "bool", initial, parseBool), name, "", usage).NoOptDefVal = "true"
}

// PublicPorts are the ranges of the pools.
func (s *Settings) PublicPorts() (ranges []route.PortRange) {
	for _, p := range s.Pools {
		ranges = append(ranges, p.Ports)
	}
	return ranges
}

// fileFlags returns throwaway flags for the settings that a command's file may hold.
func fileFlags(c Command) map[string]*pflag.Flag {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	(&Settings{Command: c}).Flags(set)
	flags := map[string]*pflag.Flag{}
	set.VisitAll(func(f *pflag.Flag) { flags[f.Name] = f })
	delete(flags, "config")
	delete(flags, "forward") // the file has "routes"
	return flags
}
