package greeting

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/url"
)

// These are more than any client needs, and bound the work that junk can cause.
const maxMethod, maxLines = 20, 200

func httpTarget(b []byte) (Name, error) {
	// Junk is told at once, and doesn't get to wait for the end of its headers.
	method, _, _ := bytes.Cut(b[:min(len(b), maxMethod+1)], []byte(" "))
	if len(method) == 0 || len(method) > maxMethod || bytes.ContainsFunc(method, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' }) {
		return Name{}, errMalformed
	}
	if err := findEmptyLine(b); err != nil {
		return Name{}, err
	}
	request, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(b), 512))
	if err != nil {
		return Name{}, errMalformed
	}
	n := Name{Host: (&url.URL{Host: request.Host}).Hostname(), Path: request.URL.EscapedPath()}
	if n.Path == "" || n.Path[0] != '/' {
		n.Path = ""
	}
	return n, nil
}

func findEmptyLine(b []byte) error {
	for range maxLines {
		line, rest, whole := bytes.Cut(b, []byte("\n"))
		if !whole {
			return io.ErrUnexpectedEOF
		}
		if b = rest; len(line) == 0 || string(line) == "\r" {
			return nil
		}
	}
	return errMalformed
}
