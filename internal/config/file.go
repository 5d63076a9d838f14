package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxFileSize has room for 50,000 routes written out one by one.
	maxFileSize = 4 << 20

	maxNameLength = 253
	fileVersion   = "1"
)

// file is what a config file says.
type file struct {
	settings map[string]fileSetting // by flag name
	rules    []Rule
	pools    []Pool
	quilkin  *quilkin // if it is Quilkin's, and so has nothing else
}

type fileSetting struct {
	values []string
	place  string
}

func (f file) settingsChangedFrom(old file) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(f.settings)), maps.Keys(old.settings))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		return isOption(key) || slices.Equal(f.settings[key].values, old.settings[key].values)
	})
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return data, err
}

// parseFile reads YAML or JSON. path is for messages.
func parseFile(c Command, path string, data []byte) (file, error) {
	d := document{path: path}
	root, err := d.root(data)
	if err != nil {
		return file{}, err
	}
	if c == Serve && isQuilkin(root) {
		q, err := d.quilkin(root)
		return file{quilkin: q}, err
	}
	f := file{settings: map[string]fileSetting{}}
	// A scratch set checks the values, also those that a flag will override.
	flags := fileFlags(c)
	fields := fields{
		"version": d.text(checkVersion),
		"pools": func(n *yaml.Node) (err error) {
			f.pools, err = d.pools(n)
			text, _ := json.Marshal(f.pools) // to tell when they have changed
			f.settings["pools"] = fileSetting{[]string{string(text)}, d.place(n) + ": pools"}
			return err
		},
	}
	if c == Sidecar {
		delete(fields, "pools")
	}
	if c == Serve {
		fields["routes"] = func(n *yaml.Node) (err error) {
			f.rules, err = d.rules(n)
			return err
		}
	}
	for name, flag := range flags {
		fields[name] = func(n *yaml.Node) error {
			setting, items := fileSetting{place: d.place(n) + ": " + name}, []*yaml.Node{n}
			if n.Kind == yaml.SequenceNode {
				items = n.Content
			}
			for _, item := range items {
				setting.values = append(setting.values, strings.TrimSpace(unalias(item).Value))
			}
			if len(items) > 0 {
				f.settings[name] = setting
			}
			return d.value(name, flag.Value)(n)
		}
	}
	if err := d.mapping(root, fields); err != nil {
		return file{}, err
	}
	return f, nil
}

func checkVersion(version string) error {
	if version != fileVersion {
		return fmt.Errorf("version %.40q is unknown: this release reads version %s", version, fileVersion)
	}
	return nil
}

// root parses the one document that data must hold. An empty file is an error,
// since that is what a failed write leaves, and it would end every session.
func (d document) root(data []byte) (*yaml.Node, error) {
	if json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		// Some encoders escape slashes, which the YAML parser doesn't accept.
		data = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(data)))
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf(`%s: the file is empty: for no routes, write "routes: []"`, d.path)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%s: not valid YAML or JSON: %s", d.path, strings.TrimPrefix(err.Error(), "yaml: "))
		case isNull(doc.Content[0]):
		case root != nil:
			return nil, d.errorf(&doc, "a second YAML document: the file holds one")
		default:
			root = doc.Content[0]
		}
	}
}

func (d document) rules(list *yaml.Node) (rules []Rule, err error) {
	err = d.list(list, func(n *yaml.Node) error {
		r, err := d.rule(n)
		r.Place = d.place(n)
		rules = append(rules, r)
		return err
	})
	return rules, err
}

// rule reads a route, written as for --forward or key by key.
func (d document) rule(n *yaml.Node) (r Rule, err error) {
	if n.Kind == yaml.ScalarNode {
		r, err = ParseRule(n.Value)
		return r, d.wrap(n, err)
	}
	given := options{}
	known := given.fields(d)
	maps.Copy(known, d.sharedFields(&r))
	maps.Copy(known, fields{
		"protocol": d.text(r.setProtocol),
		"listen":   d.text(r.setListen),
		"to":       d.value("to", &value{list: true, set: r.addTargets}),
		"name": d.text(func(name string) error {
			if r.Name = name; len(name) > maxNameLength {
				return fmt.Errorf("the name is longer than %d bytes", maxNameLength)
			}
			return nil
		}),
	})
	err = d.mapping(n, known)
	r.Policy = given.policy()
	has := func(key string, given bool) error { return insist(given, fmt.Sprintf("the route has no %q", key)) }
	err = cmp.Or(err, d.wrap(n, cmp.Or(has("protocol", r.Protocols != nil), has("listen", r.Ports.Len() > 0), has("to", r.Targets != nil))))
	if err == nil {
		err = d.wrap(n, cmp.Or(r.checkRanges(), r.checkShared()))
	}
	return r, err
}
