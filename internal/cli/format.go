package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

// format is the flag -o.
type format struct{ json bool }

func (f *format) define(flags *pflag.FlagSet) { flags.VarP(f, "output", "o", "the form to print in") }

func (*format) Type() string { return "text|json" }

func (f *format) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (f *format) Set(text string) error {
	if f.json = strings.EqualFold(text, "json"); !f.json && !strings.EqualFold(text, "text") {
		return errors.New("want text or json")
	}
	return nil
}

func printJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
