// Package static keeps the data path supplied with the static routes, as the
// config file, the files of certificates and keys, and the addresses of DNS names change.
package static

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"time"

	"gameserver.relay/relay/internal/config"
	"gameserver.relay/relay/internal/config/certfile"
	"gameserver.relay/relay/internal/config/keyfile"
	"gameserver.relay/relay/internal/config/rule"
	"gameserver.relay/relay/internal/config/watch"
	"gameserver.relay/relay/internal/keypair"
	"gameserver.relay/relay/internal/route"
)

// Sink takes the static routes, and the default policy of every route.
type Sink interface {
	// Configure makes both take effect in one step.
	Configure(defaults route.Policy, change route.Change)
}

// Source is the running source of static routes.
type Source struct {
	settings *config.Settings
	watcher  *watch.Watcher // nil without a config file
	resolver *resolver
	sink     Sink
	log      *slog.Logger
	queries  chan chan rule.Hosts

	store        *keypair.Store
	certificates *certfile.Watcher
	ticketKeys   *keyfile.Watcher

	// What is in effect.
	revision  config.Revision
	table     route.Table
	locked    map[route.Key]*rule.Rule // of the routes that need tickets
	addrs     rule.Hosts
	hosts     map[string]*host
	endingTLS []*rule.Rule

	resolved    context.Context
	setResolved context.CancelFunc

	writerReported bool
}

// Inherited is what another process's Source had, in case it can't be looked up or read now.
type Inherited struct {
	Hosts      rule.Hosts
	TicketKeys keyfile.Keys
}

// New applies the routes that the settings start with, or says what is wrong with them.
// The routes' certificates are kept in store.
func New(ctx context.Context, settings *config.Settings, known Inherited, sink Sink, store *keypair.Store, log *slog.Logger) (*Source, error) {
	s := &Source{
		settings: settings, watcher: settings.Watcher, resolver: newResolver(), sink: sink, store: store, log: log,
		addrs: known.Hosts, hosts: map[string]*host{}, queries: make(chan chan rule.Hosts),
	}
	s.certificates = certfile.NewWatcher(store, log, s.checkRenewal)
	s.ticketKeys = keyfile.NewWatcher(known.TicketKeys, log, s.setTicketKeys)
	for name := range known.Hosts {
		s.hosts[name] = &host{queue: fastQueue}
	}
	if err := s.apply(ctx, settings.Initial, false); err != nil {
		return nil, err
	}
	s.resolved, s.setResolved = context.WithTimeout(ctx, readyWait)
	s.checkResolved()
	if s.watcher != nil {
		s.watcher.Start()
	}
	return s, nil
}

// Run follows changes until ctx ends. A signal on reload makes it read the
// files at once. It calls reloaded with the outcome of each reload.
func (s *Source) Run(ctx context.Context, reload <-chan os.Signal, reloaded func(error)) {
	var poll, pollFiles <-chan time.Time
	if s.watcher != nil {
		defer s.watcher.Close()
		poll, pollFiles = time.Tick(watch.PollInterval), time.Tick(watch.FilesPollInterval)
	} else {
		reload = nil
	}
	resolve := time.Tick(s.settings.ResolveInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll:
			if s.watcher.Poll() {
				s.reload(ctx, s.watcher.MayGrow(), reloaded)
			}
		case <-pollFiles:
			if certificate, keys := s.certificates.Poll(time.Now()), s.ticketKeys.Poll(time.Now()); certificate || keys {
				s.watcher.Postpone() // the config file was refused for want of that file
			}
		case <-reload:
			s.certificates.ReloadAll(time.Now())
			s.ticketKeys.ReloadAll(time.Now())
			s.reload(ctx, false, reloaded)
		case <-resolve:
			for name, h := range s.hosts {
				s.resolver.start(ctx, name, h.queue)
			}
		case r := <-s.resolver.results:
			s.updateHost(r)
			s.checkResolved()
		case answer := <-s.queries:
			answer <- maps.Clone(s.addrs)
		}
	}
}

var errMayBeTruncated = errors.New("the file may be incomplete")

func (s *Source) reload(ctx context.Context, mayGrow bool, reloaded func(error)) {
	text, err := s.watcher.Read()
	// A writer counts as a failure only if it pauses for long, and that is reported once.
	writing := errors.Is(err, watch.ErrBeingWritten)
	if writing && (s.writerReported || !s.watcher.Stable()) {
		return
	}
	var next config.Revision
	oldTable, oldDefaults := s.table, s.revision.Defaults
	if s.writerReported = writing; err == nil {
		next, err = s.settings.Reload(text)
	}
	if err == nil {
		err = s.apply(ctx, next, mayGrow)
	}
	switch {
	case errors.Is(err, errMayBeTruncated):
		s.watcher.Postpone()
		s.log.Info("the config file was written in place and has lost something, so it is applied once it has been still", "for", watch.MaxWriterPause)
		return
	case err != nil:
		s.log.Error("config reload failed, so the running routes stay", "error", err)
	default:
		for _, warning := range next.Warnings {
			s.log.Warn(warning)
		}
		n := logChanges(s.log, oldTable, s.table, oldDefaults, next.Defaults)
		s.log.Info("config reloaded", "file", s.settings.Config, "routes", len(s.table), "added", n.added, "removed", n.removed, "changed", n.changed)
		if len(next.NeedRestart) > 0 {
			s.log.Warn("only routes and their options are reloaded: restart to apply the changed settings", "settings", next.NeedRestart)
		}
	}
	reloaded(err)
}

// apply switches to a revision, or changes nothing. If its file may still
// grow, it must not be shorter than the last one, nor lack one of its routes, locks or withdrawn players.
func (s *Source) apply(ctx context.Context, next config.Revision, mayGrow bool) error {
	ticketKeys, err := loadTicketKeys(s.ticketKeys, next.Rules)
	if err != nil {
		return err
	}
	addrs := next.Rules.Hosts()
	hosts, results := s.resolveNew(ctx, addrs)
	routes, err := next.Rules.Expand(addrs)
	if err != nil {
		return err
	}
	inheritKeys(s.table, routes)
	for i, r := range routes {
		routes[i].Route = s.keepServerWhilePending(r, hosts)
		for _, t := range r.Rule.Targets {
			if h := hosts[t.Host]; h != nil {
				h.routes = append(h.routes, &routes[i])
			}
		}
	}
	table := rule.Table(routes)
	change := s.table.Diff(table)
	if mayGrow && (len(change.Remove) > 0 || next.FileSize < s.revision.FileSize || loosensLock(s.table, change)) {
		return errMayBeTruncated
	}
	endingTLS := next.Rules.EndingTLS()
	certificates, err := loadCertificates(s.certificates, endingTLS)
	if err != nil {
		return err
	}
	certificates.Commit()
	ticketKeys.Commit()
	s.sink.Configure(next.Defaults, change)
	s.revision, s.table, s.locked, s.addrs, s.hosts, s.endingTLS = next, table, lockedRules(routes), addrs, hosts, endingTLS
	s.warnOfCoverage(endingTLS)
	for _, r := range results {
		s.recordLookup(r)
	}
	return nil
}
