package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize has room for 50,000 routes written out one by one.
const maxFileSize = 4 << 20

// Text is a config file that has been read, and not yet parsed.
type Text struct {
	Name string // for messages
	Data []byte

	pasted bool // from a web page, so its non-breaking spaces stand for plain ones
}

// ReadFile reads a config file.
func ReadFile(path string) (Text, error) {
	f, err := os.Open(path)
	if err != nil {
		return Text{}, err
	}
	defer f.Close()
	return Read(path, f)
}

// Read reads a config file from r, and stops at the limit of its size.
func Read(name string, r io.Reader) (Text, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if len(data) > maxFileSize {
		return Text{}, fmt.Errorf("%s: larger than the limit of %d MiB", name, maxFileSize>>20)
	}
	return Text{Name: name, Data: data}, err
}

var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode returns the text as the YAML parser needs it, with each line where it was.
func (t Text) decode() (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), t.Data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", t.Name, err)
	}
	text := plainLines.Replace(string(data))
	if t.pasted {
		text = strings.ReplaceAll(text, "\u00a0", " ")
	}
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.ContainsRune(line, 0):
			return "", fmt.Errorf("%s:%d: a NUL byte, so the file is damaged or in an unknown encoding: save it as UTF-8", t.Name, i+1)
		case !utf8.ValidString(line):
			return "", fmt.Errorf("%s:%d: this line is not UTF-8: save the file as UTF-8", t.Name, i+1)
		}
	}
	if bytes.ContainsRune(data, '\\') && json.Valid([]byte(text)) {
		text = jsonEscape.ReplaceAllStringFunc(text, yamlEscape)
	}
	return text, nil
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.`)

// yamlEscape rewrites the two escapes of JSON that the YAML parser lacks: a slash, and a surrogate pair.
func yamlEscape(escape string) string {
	if len(escape) > 2 || escape == `\/` {
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &escape) // it is part of valid JSON
	}
	return escape
}
