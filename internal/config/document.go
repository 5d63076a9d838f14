package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// document walks a YAML tree strictly, and gives every error a file and line.
// It goes only as deep as the format does, so aliases can't multiply the work.
type document struct {
	path     string
	skipNull bool // a key without a value counts as absent, and is no error
}

// reader takes one node.
type reader = func(*yaml.Node) error

// fields are the keys that a mapping may have.
type fields map[string]reader

func (d document) place(n *yaml.Node) string { return fmt.Sprintf("%s:%d", d.path, n.Line) }

func (d document) errorf(n *yaml.Node, format string, args ...any) error {
	return d.wrap(n, fmt.Errorf(format, args...))
}

func (d document) wrap(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d.place(n), err)
}

// mapping reads one whose keys are known beforehand.
func (d document) mapping(n *yaml.Node, known fields) error {
	return d.pairs(n, func(key, value *yaml.Node) error {
		read := known[key.Value]
		if read == nil {
			return d.errorf(key, "unknown key %.60q: %s", key.Value, known.hint(key.Value))
		}
		return read(value)
	})
}

// pairs reads a mapping with any keys.
func (d document) pairs(n *yaml.Node, read func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode {
		return d.errorf(n, "want keys and values here")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], unalias(pair[1])
		switch {
		case seen[key.Value]:
			return d.errorf(key, "key %.60q is given twice", key.Value)
		case isNull(value) && seen["tokens"] && n.Style == yaml.FlowStyle: // so the key may be a secret
			return d.errorf(key, "a key has no value: several tokens go in brackets")
		case isNull(value) && d.skipNull:
			continue
		case isNull(value):
			return d.errorf(key, "key %.60q has no value (an empty list is [])", key.Value)
		}
		seen[key.Value] = true
		if err := read(key, value); err != nil {
			return err
		}
	}
	return nil
}

// value reads what a flag could: one value, or a list if the flag is repeatable.
func (d document) value(name string, v pflag.Value) reader {
	set := d.text(func(text string) error {
		if err := v.Set(text); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	return func(n *yaml.Node) error {
		v, ok := v.(*value)
		if ok && v.present != nil {
			if err := v.present(); err != nil {
				return d.wrap(n, err)
			}
		}
		if ok && v.list && n.Kind == yaml.SequenceNode {
			return d.list(n, set)
		}
		return set(n)
	}
}

func (d document) list(n *yaml.Node, read reader) error {
	if n.Kind != yaml.SequenceNode {
		return d.errorf(n, "want a list here")
	}
	for _, item := range n.Content {
		if err := read(unalias(item)); err != nil {
			return err
		}
	}
	return nil
}

// text reads a single value as it was written, so 7777 and "7777" are the same.
func (d document) text(set func(string) error) reader {
	return func(n *yaml.Node) error {
		if n.Kind != yaml.ScalarNode {
			return d.errorf(n, "want a single value here (quote one that starts with a bracket)")
		}
		return d.wrap(n, set(strings.TrimSpace(n.Value)))
	}
}

func (known fields) hint(key string) string {
	fold := func(s string) string { return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(s)) }
	names := slices.Sorted(maps.Keys(known))
	for _, name := range names {
		if fold(name) == fold(key) {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return "the keys here are " + strings.Join(names, ", ")
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }
