package encap

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	minKeyLength = 32
	maxFileSize  = 4096

	// maxKeys bounds what a forged header costs, since each is tried.
	maxKeys = 4
)

// Key is a secret that edges and sidecars share. It is text, so that a shell can handle it.
type Key string

// For derives a tenant's key, which reveals neither k nor another tenant's.
func (k Key) For(tenant string) Key {
	if tenant == "" {
		return k
	}
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(tenant))
	return Key(hex.EncodeToString(mac.Sum(nil)))
}

// CheckLength refuses a key that is short enough to guess.
func (k Key) CheckLength() error {
	if len(k) < minKeyLength {
		return fmt.Errorf("a key needs %d characters or more: `openssl rand -hex 32` makes one", minKeyLength)
	}
	return nil
}

// ReadKeys reads a file that has a key on each line.
func ReadKeys(path string) ([]Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	keys, err := DecodeKeys(f)
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, err
}

// DecodeKeys is ParseKeys for a file's contents, which may start with a byte order mark.
func DecodeKeys(r io.Reader) ([]Key, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	return ParseKeys(string(text))
}

// ParseKeys reads text that has a key on each line. Its error never quotes a key.
func ParseKeys(text string) (keys []Key, err error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("larger than the limit of %d bytes", maxFileSize)
	}
	for i, line := range strings.Split(text, "\n") {
		key := Key(strings.TrimSpace(line))
		switch err := key.CheckLength(); {
		case key == "":
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		case len(keys) == maxKeys:
			return nil, fmt.Errorf("line %d: more than %d keys", i+1, maxKeys)
		default:
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, errors.New("the file has no key")
	}
	return keys, nil
}
