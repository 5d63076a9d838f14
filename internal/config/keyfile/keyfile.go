// Package keyfile reads the keys of static routes' tickets from their files, and follows those files as they change.
package keyfile

import (
	"bytes"
	"fmt"
	"strings"

	"gameserver.relay/relay/internal/config/file"
	"gameserver.relay/relay/internal/wire/encap"
)

// readLimit is more than the largest file that the parser accepts, even in UTF-16.
const readLimit = 16 << 10

// Keys has the keys of each file by its path, in the form of route.Tickets. It is secret.
type Keys map[string]string

// load never quotes a key in its error.
func load(path string) (string, error) {
	data, err := file.ReadRegular(path, readLimit)
	if err != nil {
		return "", err
	}
	keys, err := encap.DecodeKeys(bytes.NewReader(data))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	lines := make([]string, len(keys))
	for i, key := range keys {
		lines[i] = string(key)
	}
	return strings.Join(lines, "\n"), nil
}
