package ticket

import (
	"errors"
	"strings"

	"gameserver.relay/relay/internal/wire/encap"
)

// Key is the text of one line of a key file, as it stands: hexadecimal digits are not decoded.
// It belongs on the matchmaker and the edges, and never in a game's client.
type Key string

// For derives a namespace's key from a cluster's. The result reveals neither k nor another namespace's key.
func (k Key) For(namespace string) Key { return Key(encap.Key(k).For(namespace)) }

func (k Key) check() error {
	if text := string(k); text != strings.TrimSpace(text) || strings.Contains(text, "\n") {
		return errors.New("a key is one line with no space around it: ParseKeys takes it from a file's text")
	}
	return encap.Key(k).CheckLength()
}

// ReadKeys reads a file that has a key on each line, as an edge does. There is at least one, and the first is the one to sign with.
func ReadKeys(path string) ([]Key, error) { return asKeys(encap.ReadKeys(path)) }

// ParseKeys is [ReadKeys] for text, such as a Secret's or a variable's. Its error never quotes a key.
func ParseKeys(text string) ([]Key, error) { return asKeys(encap.ParseKeys(text)) }

func asKeys(read []encap.Key, err error) (keys []Key, _ error) {
	for _, k := range read {
		keys = append(keys, Key(k))
	}
	return keys, err
}
