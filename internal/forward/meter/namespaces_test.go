package meter

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"gameserver.relay/relay/internal/route"
)

func in(namespace string) *route.Route { return &route.Route{Name: namespace + "/server"} }

func bytesOf(n *Namespaces, namespace string) uint64 {
	return n.Totals()[NamespaceKey{Namespace: namespace}].Bytes[ToServer]
}

func TestANamespaceKeepsWhatIsCountedLate(t *testing.T) {
	var (
		n Namespaces
		c RouteCounters
	)
	n.Track(&c, in("a"))
	c.Forwarded(ToServer, 1, 10)
	n.Track(&c, in("b"))
	c.Forwarded(ToServer, 1, 200)
	n.Retire(&c)
	n.Sweep()
	c.Forwarded(ToServer, 1, 3000)
	assert.EqualValues(t, 3200, bytesOf(&n, "b"))

	c.Final.Store(true)
	n.Sweep()
	assert.EqualValues(t, 10, bytesOf(&n, "a"))
	assert.EqualValues(t, 3200, bytesOf(&n, "b"))
	assert.Empty(t, n.tracked)
	assert.Empty(t, n.retiring)
}

func TestNamespacesAreBounded(t *testing.T) {
	var n Namespaces
	for i := range MaxNamespaces + 5 {
		for range 2 {
			c := new(RouteCounters)
			n.Track(c, in(fmt.Sprint("n", i)))
			c.Forwarded(ToServer, 1, 1)
		}
	}
	assert.Len(t, n.Totals(), MaxNamespaces+1)
	assert.EqualValues(t, 2, bytesOf(&n, "n999"))
	assert.EqualValues(t, 10, bytesOf(&n, OtherNamespaces))
}
