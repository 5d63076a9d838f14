package config

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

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

func labelForm(maxLength int) schema {
	return schema{"pattern": dnsLabel.String(), "maxLength": maxLength}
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

// parseSelector leaves the syntax to Kubernetes's parser, whose errors repeat the text as it is.
func parseSelector(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) }) {
		return "", fmt.Errorf("%.60q has a character that can't be printed", text)
	}
	return text, nil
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

var busyPollForm = eitherForm(boolForm, durationForm)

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
