package config

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"slices"
	"time"

	"gameserver.relay/relay/internal/route"
)

// firstLookupWait is how long a load waits for names that it hasn't seen. One
// that takes longer must not hold up the other routes, and is resolved later.
const firstLookupWait = 2 * time.Second

// Source keeps a sink supplied with the static routes, as the file and the
// hosts' addresses change.
type Source struct {
	settings *Settings
	sink     route.Sink
	log      *slog.Logger

	listeners listeners
	hosts     addresses
	table     route.Table
	troubled  map[string]bool // hosts whose trouble has been logged
}

// NewSource applies the routes of settings, or says what is wrong with them.
func NewSource(ctx context.Context, settings *Settings, sink route.Sink, log *slog.Logger) (*Source, error) {
	s := &Source{settings: settings, sink: sink, log: log, troubled: map[string]bool{}}
	return s, s.load(ctx, settings.file)
}

// Run follows changes until ctx ends. A signal on reload makes it read the
// file at once. reloaded is told the outcome of each reading.
func (s *Source) Run(ctx context.Context, reload <-chan os.Signal, reloaded func(error)) {
	var poll <-chan time.Time
	if s.settings.Config != "" {
		poll = time.Tick(pollInterval)
	}
	resolve := time.NewTimer(s.settings.ResolveInterval)
	answers := make(chan map[string]answer, 1)
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll:
			if s.settings.watcher.poll() {
				reloaded(s.reload(ctx))
			}
		case <-reload:
			if s.settings.Config != "" {
				reloaded(s.reload(ctx))
			}
		case <-resolve.C:
			names := slices.DeleteFunc(slices.Collect(maps.Keys(s.hosts)), isIP)
			go func() { answers <- lookUp(ctx, names) }()
		case a := <-answers:
			s.refresh(a)
			resolve.Reset(s.settings.ResolveInterval)
		}
	}
}

func (s *Source) reload(ctx context.Context) error {
	f, err := s.settings.readFile()
	if err == nil {
		err = s.load(ctx, f)
	}
	if err != nil {
		s.log.Error("config reload failed, so the running routes stay", "error", err)
		return err
	}
	s.log.Info("config reloaded", "file", s.settings.Config, "routes", len(s.table))
	if keys := f.settingsChangedFrom(s.settings.file); len(keys) > 0 {
		s.log.Warn("only routes are reloaded: restart to apply the changed settings", "settings", keys)
	}
	return nil
}

// load switches to the routes of the flags and f, or changes nothing.
func (s *Source) load(ctx context.Context, f file) error {
	rules := slices.Concat(s.settings.forward, f.rules)
	ls, err := index(rules, s.settings.Ports)
	if err != nil {
		return err
	}
	hosts := addresses{}
	for _, r := range rules {
		hosts[r.Host] = s.hosts[r.Host]
	}
	var unknown []string
	for host, addrs := range hosts {
		if addr, err := netip.ParseAddr(host); err == nil {
			hosts[host] = []netip.Addr{addr}
		} else if addrs == nil {
			unknown = append(unknown, host)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, firstLookupWait)
	defer cancel()
	answers := lookUp(ctx, unknown)
	for host, a := range answers {
		hosts[host] = a.addrs
	}
	if err := s.switchTo(ls, hosts); err != nil {
		return err
	}
	maps.DeleteFunc(s.troubled, func(host string, _ bool) bool { _, used := hosts[host]; return !used })
	for host, a := range answers {
		s.report(host, a.err)
	}
	return nil
}

// refresh takes new answers. A host keeps its last good addresses through a
// failed lookup, and through one that would make a loop.
func (s *Source) refresh(answers map[string]answer) {
	changed := addresses{}
	for host, a := range answers {
		switch old, used := s.hosts[host]; {
		case !used:
		case a.err != nil || slices.Equal(old, a.addrs):
			s.report(host, a.err)
		default:
			changed[host] = a.addrs
		}
	}
	if len(changed) == 0 || s.readdress(changed) == nil {
		return
	}
	// Find the host that is at fault, so that it holds up no other.
	for host, addrs := range changed {
		if err := s.readdress(addresses{host: addrs}); err != nil {
			s.report(host, err)
		}
	}
}

func (s *Source) readdress(changed addresses) error {
	hosts := maps.Clone(s.hosts)
	maps.Copy(hosts, changed)
	if err := s.switchTo(s.listeners, hosts); err != nil {
		return err
	}
	for host, addrs := range changed {
		delete(s.troubled, host)
		s.log.Info("host has new addresses", "host", host, "addresses", addrs)
	}
	return nil
}

func (s *Source) switchTo(ls listeners, hosts addresses) error {
	table, err := ls.table(hosts, localAddresses())
	if err != nil {
		return err
	}
	s.sink.Apply(s.table.Diff(table))
	s.listeners, s.hosts, s.table = ls, hosts, table
	return nil
}

// report logs a host's trouble once, until it has passed.
func (s *Source) report(host string, err error) {
	if err != nil && !s.troubled[host] {
		s.log.Warn("can't resolve host, and will keep trying", "host", host, "error", err, "using", s.hosts[host])
	}
	s.troubled[host] = err != nil
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
