package keypair

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// This file stands in for pem.Decode, which skips a block that is damaged or that doesn't start a
// line. A chain would then lose a certificate without a word, and only some clients would fail.

var (
	boundary = regexp.MustCompile(`-----(BEGIN|END) ([A-Z0-9 #.]{1,40})-----`)

	// remnant finds what is left of a block in the text between blocks: part of
	// a boundary, a certificate's first line of base64, or dashes at which the file ends.
	remnant = regexp.MustCompile(`(?i:-----(BEGIN|END))|(BEGIN|END) [A-Z ]*(CERTIFICATE|KEY)|MII[A-Za-z0-9+/]{61}|(?m:^)(-{1,5}|-----B[EGI]*)\z`)

	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// block is a PEM block that has not been decoded.
type block struct {
	label, body string
	line        int
}

func (b block) der() ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(b.body), ""))
}

// blocks returns at least one block. The file is UTF-8, unless a byte order mark says that it is UTF-16.
func (f File) blocks() (blocks []block, err error) {
	if len(f.Data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", f.Name, MaxSize>>10)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(f.Data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	text = lineBreaks.Replace(text)
	lineAt := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
	checkOutside := func(from, to int) error {
		if at := remnant.FindStringIndex(text[from:to]); at != nil {
			return f.errorAt(lineAt(from+at[0]), "a PEM block's BEGIN line is damaged or missing")
		}
		return nil
	}

	var open *block
	done := 0
	for _, at := range boundary.FindAllStringSubmatchIndex(text, -1) {
		begins, label := text[at[2]:at[3]] == "BEGIN", text[at[4]:at[5]]
		switch {
		case open == nil && !begins:
			return nil, f.errorAt(lineAt(at[0]), "the %s block that ends here has a damaged BEGIN line, or none", label)
		case open == nil:
			if err := checkOutside(done, at[0]); err != nil {
				return nil, err
			}
			open = &block{label: label, line: lineAt(at[0])}
		case begins || label != open.label:
			return nil, f.errorUnended(open)
		default:
			open.body = text[done:at[0]]
			blocks, open = append(blocks, *open), nil
		}
		done = at[1]
	}
	if open != nil {
		return nil, f.errorUnended(open)
	}
	if err := checkOutside(done, len(text)); err != nil {
		return nil, err
	}
	if blocks == nil {
		return nil, fmt.Errorf("%s %s", f.Name, describeOtherFormat(f.Data))
	}
	return blocks, nil
}

func (f File) errorUnended(b *block) error {
	return f.errorAt(b.line, "the %s block is truncated: its END line is damaged or missing", b.label)
}

func (f File) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s", f.Name, line, fmt.Sprintf(format, args...))
}

// describeOtherFormat says what a file with no PEM block seems to be, and what to do about it.
func describeOtherFormat(data []byte) string {
	const sequence, integer, version3 = 0x30, 0x02, "\x02\x01\x03"
	isASN1 := len(data) > 8 && data[0] == sequence && bytes.IndexByte(data, integer) > 0
	switch text := bytes.TrimSpace(data); {
	case len(text) == 0:
		return "is empty"
	case isASN1 && bytes.Contains(data[:8], []byte(version3)):
		return "is in PKCS #12, and not in PEM: convert it with `openssl pkcs12 -noenc`"
	case isASN1:
		return "is in DER, and not in PEM: convert it with `openssl x509 -inform der` or `openssl pkey -inform der`"
	case bytes.HasPrefix(text, []byte("LS0tLS1CRUdJT")):
		return "is PEM that has been encoded in base64 once more: decode it with `base64 -d`"
	}
	return "is not PEM in UTF-8: it has no line such as -----BEGIN CERTIFICATE-----"
}
