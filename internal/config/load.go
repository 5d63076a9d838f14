package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// FromEnv sets each flag that the command line left out from RELAY_<FLAG>. It
// returns the place that each flag with a value got it from.
func FromEnv(flags *pflag.FlagSet, getenv func(string) string) (places map[string]string, err error) {
	places = map[string]string{}
	flags.VisitAll(func(f *pflag.Flag) {
		variable := "RELAY_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(f.Name))
		switch text := strings.TrimSpace(getenv(variable)); {
		case f.Changed:
			places[f.Name] = "--" + f.Name
		case text != "" && f.Name != "help":
			places[f.Name] = variable
			if bad := f.Value.Set(text); bad != nil && err == nil {
				err = fmt.Errorf("%s=%.80q: %w", variable, text, bad)
			}
		}
	})
	return places, err
}

// Load completes the settings once flags has been parsed. A flag beats the
// environment, which beats the file. Routes from the file are added to the others.
func (s *Settings) Load(flags *pflag.FlagSet, getenv func(string) string) error {
	return s.load(flags, getenv, s.readFile)
}

func (s *Settings) load(flags *pflag.FlagSet, getenv func(string) string, read func() (file, error)) (err error) {
	if s.places, err = FromEnv(flags, getenv); err != nil {
		return err
	}
	for i := range s.forward {
		s.forward[i].Place = s.Place("forward") + " " + s.forward[i].String()
	}
	if s.Config != "" {
		if s.file, err = read(); err != nil {
			return err
		}
	}
	for name, setting := range s.file.settings {
		if s.given(name) || isOption(name) {
			continue
		}
		s.places[name] = setting.place
		for _, text := range setting.values {
			_ = flags.Set(name, text) // checked as the file was read; pools is no flag
		}
	}
	s.ProxiedFrom = joinNetworks(s.proxiedFrom)
	if err := s.checkCombination(); err != nil {
		return err
	}
	return s.settlePools()
}

// Place says where a setting was given, for a message about it.
func (s *Settings) Place(flag string) string { return cmp.Or(s.places[flag], "--"+flag) }

func (s *Settings) given(flag string) bool { return s.places[flag] != "" }

func (s *Settings) readFile() (file, error) {
	s.watcher.path = s.Config
	s.watcher.reading()
	text, err := ReadFile(s.Config)
	if err != nil {
		return file{}, err
	}
	return parseFile(s.Command, text)
}

// needKubernetes are the settings that serve would ignore without --kubernetes.
var needKubernetes = []string{"ports", "pools", "public-address", "selector", "option", "watch-namespace", "requestable-ports", "address-grace", "agones", "kruise", "pods"}

// checkCombination refuses settings that contradict each other, or would be ignored.
func (s *Settings) checkCombination() error {
	for _, pair := range [][2]string{{"xds-tls-dir", "xds-issue-for"}, {"xds", "ports"}, {"xds", "pools"}} {
		if s.given(pair[0]) && s.given(pair[1]) {
			return fmt.Errorf("%s can't be combined with %s", s.Place(pair[0]), s.Place(pair[1]))
		}
	}
	if s.Command == Controller || s.Kubernetes {
		if !s.given("ports") && len(s.file.pools) == 0 {
			return errors.New("there are no public ports to hand out: give --ports, such as 20000-20999, or pools in the config file")
		}
		if !s.Agones && !s.Kruise && !s.Pods {
			return fmt.Errorf("%s leaves no kind of server to serve: turn on --agones, --kruise or --pods", s.Place("agones"))
		}
	}
	if s.Command != Serve {
		return nil
	}
	for _, flag := range needKubernetes {
		if s.given(flag) && !s.Kubernetes {
			return fmt.Errorf("%s has no effect without --kubernetes", s.Place(flag))
		}
	}
	switch {
	case s.XDS == "" && s.XDSTLSDir != "":
		return fmt.Errorf("%s has no effect without --xds", s.Place("xds-tls-dir"))
	case s.StateDir == "" && s.given("state-max-age"):
		return fmt.Errorf("%s has no effect without --state-dir", s.Place("state-max-age"))
	case s.Config == "" && len(s.forward)+len(s.quilkin.endpoints) == 0 && s.pingPort() == 0 && s.XDS == "" && !s.Kubernetes:
		return errors.New("nothing to serve: give --forward, --config, --kubernetes or --xds")
	}
	return nil
}
