package ticket

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
)

// These are an edge's limits too.
const (
	minKeyLength = 32
	maxKeys      = 4
	maxKeysSize  = 4096
)

// Key is the text of one line of a key file, as it stands: hexadecimal digits are not decoded.
// It belongs on the matchmaker and the edges, and never in a game's client.
type Key string

// For derives a namespace's key from a cluster's. The result reveals neither k nor another namespace's key.
func (k Key) For(namespace string) Key {
	if namespace == "" {
		return k
	}
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(namespace))
	return Key(hex.EncodeToString(mac.Sum(nil)))
}

func (k Key) check() error {
	switch text := string(k); {
	case len(text) < minKeyLength:
		return fmt.Errorf("a key needs %d characters or more: `openssl rand -hex 32` makes one", minKeyLength)
	case text != strings.TrimSpace(text) || strings.Contains(text, "\n"):
		return errors.New("a key is one line with no space around it: ParseKeys takes it from a file's text")
	}
	return nil
}

// ReadKeys reads a file that has a key on each line, as an edge does. There is at least one, and the first is the one to sign with.
func ReadKeys(path string) ([]Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, 4*maxKeysSize)) // over the limit even as UTF-16
	if err != nil {
		return nil, err
	}
	keys, err := ParseKeys(decodeText(b))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// ParseKeys is [ReadKeys] for text, such as a Secret's or a variable's. Its error never quotes a key.
func ParseKeys(text string) ([]Key, error) {
	if len(text) > maxKeysSize {
		return nil, fmt.Errorf("larger than the limit of %d bytes", maxKeysSize)
	}
	var keys []Key
	for i, line := range strings.Split(text, "\n") {
		key := Key(strings.TrimSpace(line))
		if key == "" {
			continue
		}
		if err := key.check(); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if keys = append(keys, key); len(keys) > maxKeys {
			return nil, fmt.Errorf("line %d: more than %d keys", i+1, maxKeys)
		}
	}
	if keys == nil {
		return nil, errors.New("the file has no key")
	}
	return keys, nil
}

// decodeText follows a byte order mark, which Windows's editors and PowerShell write.
func decodeText(b []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(b, []byte("\xff\xfe")):
		order = binary.LittleEndian
	case bytes.HasPrefix(b, []byte("\xfe\xff")):
		order = binary.BigEndian
	default:
		return strings.TrimPrefix(string(b), "\ufeff")
	}
	var units []uint16
	for b = b[2:]; len(b) >= 2; b = b[2:] {
		units = append(units, order.Uint16(b))
	}
	return string(utf16.Decode(units))
}
