package docs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/config"
)

var defaultInWords = regexp.MustCompile(`\(default (.*)\)`)

// shownDefault is a flag's default as --help gives it.
func shownDefault(f *pflag.Flag) string {
	switch words := defaultInWords.FindStringSubmatch(f.Usage); {
	case f.DefValue != "":
		return f.DefValue
	case words != nil:
		return words[1]
	case f.Value.Type() == "bool":
		return "false"
	}
	return ""
}

// A table is for the commands that its heading names.
func TestFlagReferenceIsExact(t *testing.T) {
	p := readPage(t, "docs/flags.md")
	for _, c := range config.Commands {
		flags, want := pflag.NewFlagSet("", pflag.ContinueOnError), map[string]string{}
		(&config.Settings{Command: c}).Flags(flags)
		flags.VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				want["--"+f.Name] = shownDefault(f)
			}
		})

		listed := map[string]string{}
		for _, r := range p.rows() {
			if !slices.ContainsFunc(p.code(r.section), func(command string) bool { return strings.Fields(command)[0] == c.String() }) {
				continue
			}
			name := strings.FieldsFunc(p.text(r.cells[0]), func(r rune) bool { return r == ' ' || r == '[' })[0]
			assert.NotContains(t, listed, name, "it is listed twice")
			usual, exception, _ := strings.Cut(p.text(r.cells[1]), "; in ")
			commands, other, _ := strings.Cut(exception, ", ")
			if listed[name] = usual; slices.Contains(strings.Fields(commands), c.String()) {
				listed[name] = other
			}
		}
		assert.Equal(t, want, listed, "the flags of %s, and their defaults", c)
	}
}
