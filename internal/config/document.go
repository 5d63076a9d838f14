package config

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// These count an alias as all that it stands for, which is what reading it costs.
const (
	maxDepth        = 32 // the format itself goes 8 deep
	maxValues       = 1_000_000
	maxExpandedSize = 16 << 20
)

var (
	errTooDeep       = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)
	errTooManyValues = fmt.Errorf("more than the limit of %d keys and values", maxValues)
)

// parse gives read the one YAML or JSON document that the text must hold.
func (t Text) parse(read func(root node) error) error {
	text, err := t.decode()
	if err != nil {
		return err
	}
	if roughValues(text) > maxValues {
		return fmt.Errorf("%s: %w", t.Name, errTooManyValues)
	}
	root, err := parseYAML(t.Name, text)
	if err == nil {
		err = new(survey).visit(root, 1)
	}
	if err == nil {
		err = read(root)
	}
	if err != nil {
		return explain(err, text)
	}
	return nil
}

// roughValues counts what starts a value. The parser has no limit, and takes hundreds of bytes for each.
func roughValues(text string) (n int) {
	for _, mark := range []string{",", "{", ": ", ":\n", "- ", "-\n"} {
		n += strings.Count(text, mark)
	}
	return n
}

// parseYAML refuses an empty file, since that is what a failed write leaves, and it would end every session.
func parseYAML(path, text string) (node, error) {
	root := node{path: path}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root.Node == nil:
			return root, fmt.Errorf(`%s: the file is empty: for no routes, write "routes: []"`, path)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "exceeded max depth"): // the parser's own limit
			return root, fmt.Errorf("%s: %w", path, errTooDeep)
		case err != nil:
			return root, fmt.Errorf("%s: not valid YAML or JSON: %.200s", path, strings.TrimPrefix(err.Error(), "yaml: "))
		case root.child(doc.Content[0]).isNull():
		case root.Node != nil:
			return root, root.child(&doc).errorf("a second YAML document: the file holds one")
		default:
			root = root.child(doc.Content[0])
		}
	}
}

// survey goes through a document before it is read, for what is wrong whatever the key.
type survey struct{ values, size int }

func (s *survey) visit(n node, depth int) error {
	s.values, s.size = s.values+1, s.size+len(n.Value)
	switch {
	case depth > maxDepth:
		return n.wrap(errTooDeep)
	case s.values > maxValues:
		return n.errorf("%w, with aliases written out", errTooManyValues)
	case s.size > maxExpandedSize:
		return n.errorf("larger than the limit of %d MiB with aliases written out", maxExpandedSize>>20)
	case n.Kind == yaml.ScalarNode:
		return n.wrap(checkScalar(n.Node))
	}
	for _, c := range n.Content {
		if err := s.visit(n.child(c), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkScalar refuses what YAML would quietly take for something that its writer didn't mean.
func checkScalar(n *yaml.Node) error {
	switch {
	case !strings.HasPrefix(n.Tag, "!!"):
		return errors.New(`YAML takes what starts with "!" for a tag: put it in quotes`)
	case n.Style != 0:
		return nil
	case strings.TrimLeft(n.Value, curlyQuotes) != n.Value:
		return errors.New("YAML doesn't take these for quotes")
	case strings.TrimFunc(n.Value, isInvisible) != n.Value:
		return errors.New("a key or value has more to it than shows")
	}
	return nil
}

func isInvisible(r rune) bool { return unicode.In(r, unicode.Cf, unicode.Zs) }
