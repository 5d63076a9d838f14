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
		variable := "RELAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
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
func (s *Settings) Load(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	if s.places, err = FromEnv(flags, getenv); err != nil {
		return err
	}
	for i := range s.forward {
		s.forward[i].Place = s.Place("forward") + " " + s.forward[i].String()
	}
	if s.Config != "" {
		if s.file, err = s.readFile(); err != nil {
			return err
		}
	}
	for name, setting := range s.file.settings {
		if s.given(name) {
			continue
		}
		s.places[name] = setting.place
		for _, text := range setting.values {
			_ = flags.Set(name, text) // checked as the file was read
		}
	}
	if !s.given("quarantine") {
		s.Quarantine = s.IdleTimeout
	}
	return s.check()
}

// Place says where a setting was given, for a message about it.
func (s *Settings) Place(flag string) string { return cmp.Or(s.places[flag], "--"+flag) }

func (s *Settings) given(flag string) bool { return s.places[flag] != "" }

func (s *Settings) readFile() (file, error) {
	s.watcher.path = s.Config
	s.watcher.reading()
	data, err := readLimited(s.Config)
	if err != nil {
		return file{}, err
	}
	return parseFile(s.Config, data)
}

func (s *Settings) check() error {
	if s.Kubernetes {
		switch {
		case !s.given("ports"):
			return fmt.Errorf("%s needs --ports, the public ports to hand out, such as 20000-20999", s.Place("kubernetes"))
		case !s.given("public-address"):
			return fmt.Errorf("%s needs --public-address, the address that players dial", s.Place("kubernetes"))
		}
		return nil
	}
	for _, flag := range []string{"ports", "public-address", "selector", "option", "watch-namespace"} {
		if s.given(flag) {
			return fmt.Errorf("%s has no effect without --kubernetes", s.Place(flag))
		}
	}
	if s.Config == "" && len(s.forward) == 0 {
		return errors.New("nothing to serve: give --forward, --config or --kubernetes")
	}
	return nil
}
