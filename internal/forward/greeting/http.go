package greeting

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/url"
)

// maxMethod is longer than any that is registered.
const maxMethod = 20

func httpTarget(b []byte) (Name, error) {
	// Junk is told at once, and doesn't get to wait for the end of its headers.
	method, _, _ := bytes.Cut(b[:min(len(b), maxMethod+1)], []byte(" "))
	if len(method) == 0 || len(method) > maxMethod || bytes.ContainsFunc(method, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' }) {
		return Name{}, errMalformed
	}
	if !bytes.Contains(b, []byte("\n\r\n")) && !bytes.Contains(b, []byte("\n\n")) {
		return Name{}, io.ErrUnexpectedEOF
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
