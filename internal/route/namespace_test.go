package route

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAControllersNameHasANamespace(t *testing.T) {
	for name, want := range map[string]string{
		"games/arena": "games", "udp/arena": "udp", "arena": "", "/arena": "", "udp/7777": "",
		"Not a label/arena": "", "\xff/arena": "", strings.Repeat("a", 64) + "/arena": "",
	} {
		r := Route{Key: Key{Protocol: UDP, Port: 7777}, Name: name}
		assert.Equal(t, want, r.Namespace(), name)
		r.Static = true
		assert.Empty(t, r.Namespace(), name)
	}
}
