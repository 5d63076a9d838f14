package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"gameserver.relay/relay/internal/route"
)

// value is a flag that checks what it is given, from whichever source.
type value struct {
	kind string // the placeholder in --help
	text string
	list bool
	set  func(string) error

	present func() error // may be nil; told that a file has the key, even with an empty list
}

func (v *value) String() string { return v.text }
func (v *value) Type() string   { return v.kind }

func (v *value) Set(text string) error {
	v.text = text
	return v.set(text)
}

// one is a flag with a single value. An empty initial text leaves *p as it is.
func one[T any](p *T, kind, initial string, parse func(string) (T, error)) *value {
	v := &value{kind: kind, set: func(text string) (err error) {
		*p, err = parse(text)
		return err
	}}
	if initial != "" {
		if err := v.Set(initial); err != nil {
			panic(err)
		}
	}
	return v
}

// many is a flag that can be repeated.
func many[T any](p *[]T, kind string, parse func(string) ([]T, error)) *value {
	return &value{kind: kind, list: true, set: func(text string) error {
		items, err := parse(text)
		*p = append(*p, items...)
		return err
	}}
}

// separated parses a list with commas or white space between its items.
func separated[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (items []T, err error) {
		for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			item, err := parse(field)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		if items == nil {
			return nil, errors.New("the value is empty")
		}
		return items, nil
	}
}

func verbatim(text string) (string, error) { return text, nil }

// Count is a flag for a whole number within bounds.
func Count(p *int, initial string, least, most int) pflag.Value {
	return one(p, "N", initial, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("want a whole number from %d to %d", least, most)
		}
		return n, nil
	})
}

// Duration is a flag for a length of time within bounds.
func Duration(p *time.Duration, initial string, least, most time.Duration) pflag.Value {
	return one(p, "DURATION", initial, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("want a duration with its unit, such as 30s, from %s to %s", least, most)
		}
		return d, nil
	})
}

// choice is a flag whose default is the first of its choices.
func choice(p *string, choices ...string) *value {
	return one(p, strings.Join(choices, "|"), choices[0], parseChoice(choices...))
}

func parseChoice(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
			return choices[i], nil
		}
		return "", errors.New("want one of " + strings.Join(choices, ", "))
	}
}

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// parseLabel reads the name of a namespace or a pool.
func parseLabel(maxLength int) func(string) (string, error) {
	return func(text string) (string, error) {
		if len(text) > maxLength || !dnsLabel.MatchString(text) {
			return "", fmt.Errorf("%.70q is not a name of up to %d lower-case letters, digits and hyphens", text, maxLength)
		}
		return text, nil
	}
}

// parseName reads a name that a Service's will start with.
func parseName(maxLength int) func(string) (string, error) {
	return func(text string) (string, error) {
		if text != "" && unicode.IsDigit(rune(text[0])) {
			return "", errors.New("it must start with a letter")
		}
		return parseLabel(maxLength)(text)
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("want true or false")
}

// defaultBusyPoll outlasts the gap between a lone player's packets, at 10 a second.
const defaultBusyPoll = 100 * time.Millisecond

func parseBusyPoll(text string) (time.Duration, error) {
	if on, err := parseBool(text); err == nil && on {
		return defaultBusyPoll, nil
	} else if err == nil {
		return 0, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > time.Hour {
		return 0, errors.New("want true, false, or a duration with its unit, such as 200us, up to 1h")
	}
	return d, nil
}

func parseLevel(text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("want one of debug, info, warn, error")
	}
	return level, nil
}

// parseBindAddress reads the address of one of the relay's own servers.
func parseBindAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err != nil {
		return "", errors.New("want [HOST]:PORT, such as 127.0.0.1:8000")
	}
	if port != "0" {
		_, err = route.ParsePort(port)
	}
	return text, err
}

func parseDialAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return "", errors.New("want HOST:PORT")
	}
	if _, err = parseHost(host); err == nil {
		_, err = route.ParsePort(port)
	}
	return text, err
}
