package controller

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"gameserver.relay/relay/internal/discovery"
	"gameserver.relay/relay/internal/route"
)

// book is a ledger whose every write succeeds.
type book struct {
	*ledger
	pool    Pool
	fronts  []front
	now     time.Time
	version int
}

func newBook(first, last uint16) *book {
	return &book{
		ledger: newLedger(),
		fronts: []front{{ports: route.PortRange{First: 1, Last: 65535}, addresses: []string{"lb"}}},
		pool:   Pool{Name: "default", Ports: route.PortRange{First: first, Last: last}, Quarantine: time.Minute},
		now:    time.Unix(1e9, 0),
	}
}

func named(name string) owner { return owner{Key: discovery.Key{Name: name}, uid: types.UID(name)} }

func (b *book) write(name string, port, target uint16, released bool) {
	b.version++
	b.observe(claim{
		terms:    terms{port: port, pool: b.pool.Name, owner: named(name), target: target},
		released: released, since: b.now, version: fmt.Sprint(b.version), stored: true,
	})
}

func (b *book) ask(name string, published []uint16, targets ...uint16) (ports []uint16) {
	claims, _ := b.reserve(&request{pool: &b.pool, fronts: b.fronts, owner: named(name), targets: targets, published: published, now: b.now})
	b.unreserve(claims)
	for _, c := range claims {
		ports = append(ports, c.port)
	}
	return ports
}

func TestAllocationKeepsItsPromises(t *testing.T) {
	const first, last = 65526, 65535
	rapid.Check(t, func(t *rapid.T) {
		b := newBook(first, last)
		type server struct {
			name           string
			ports, targets []uint16
		}
		var servers []server
		busy, freed := map[uint16]bool{}, map[uint16]time.Time{}
		// lastUse is when n ports from start were last used, if all are free.
		lastUse := func(start, n int) (latest time.Time, free bool) {
			for _, port := range sequence(start, n) {
				if busy[port] || b.now.Sub(freed[port]) < b.pool.Quarantine {
					return latest, false
				}
				latest = slices.MaxFunc([]time.Time{latest, freed[port]}, time.Time.Compare)
			}
			return latest, true
		}
		t.Repeat(map[string]func(*rapid.T){
			"start": func(t *rapid.T) {
				n := rapid.IntRange(1, 3).Draw(t, "ports")
				s := server{name: fmt.Sprint("server-", b.version), targets: sequence(7000, n)}
				var options []time.Time
				for start := first; start+n-1 <= last; start++ {
					if latest, free := lastUse(start, n); free {
						options = append(options, latest)
					}
				}
				if s.ports = b.ask(s.name, []uint16{first}, s.targets...); options == nil {
					require.Empty(t, s.ports)
					return
				}
				require.Equal(t, sequence(int(s.ports[0]), n), s.ports)
				latest, free := lastUse(int(s.ports[0]), n)
				require.True(t, free)
				require.Equal(t, slices.MinFunc(options, time.Time.Compare), latest, "longest free first")
				for i, port := range s.ports {
					b.write(s.name, port, s.targets[i], false)
					busy[port] = true
				}
				servers = append(servers, s)
			},
			"end": func(t *rapid.T) {
				if len(servers) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(servers)-1).Draw(t, "server")
				for j, port := range servers[i].ports {
					b.write(servers[i].name, port, servers[i].targets[j], true)
					busy[port], freed[port] = false, b.now
				}
				servers = slices.Delete(servers, i, i+1)
			},
			"wait": func(t *rapid.T) {
				b.now = b.now.Add(time.Duration(rapid.IntRange(1, 90).Draw(t, "seconds")) * time.Second)
			},
			"": func(t *rapid.T) {
				for _, s := range servers {
					require.Equal(t, s.ports, b.ask(s.name, nil, s.targets...), "asking again changes nothing")
				}
			},
		})
	})
}

func TestHalfWrittenRun(t *testing.T) {
	b := newBook(10, 19)
	b.write("a", 12, 7001, false)
	assert.Equal(t, []uint16{11, 12}, b.ask("a", nil, 7000, 7001), "it is completed")
	b.write("b", 11, 7000, false)
	assert.Equal(t, []uint16{13, 14}, b.ask("a", nil, 7000, 7001), "or begun again")
	assert.Equal(t, []uint16{10, 12}, b.ask("a", []uint16{12}, 7000, 7001), "unless players have the port")
}

func TestOfTwoClaimsThePublishedOneStays(t *testing.T) {
	b := newBook(10, 19)
	b.write("a", 15, 7000, false)
	b.write("a", 12, 7000, false)
	assert.Equal(t, []uint16{12}, b.ask("a", nil, 7000))
	assert.Equal(t, []uint16{15}, b.ask("a", []uint16{15}, 7000))
}

func TestOwnerCanTakeBackARestingPort(t *testing.T) {
	b := newBook(10, 10)
	b.write("a", 10, 7000, true)
	assert.Empty(t, b.ask("b", []uint16{10}, 7000))
	assert.Equal(t, []uint16{10}, b.ask("a", nil, 7000))
}

func TestRequestThatDoesNotFitReservesNothing(t *testing.T) {
	b := newBook(10, 11)
	assert.Empty(t, b.ask("a", nil, 7000, 8000, 9000))
	assert.Equal(t, []uint16{10, 11}, b.ask("b", nil, 7000, 8000))
}

func TestOldNewsIsIgnored(t *testing.T) {
	b := newBook(10, 19)
	b.version = 9
	b.write("new", 10, 7000, false)
	b.version = 8
	b.write("old", 10, 7000, false)
	b.deleted(10, "9")
	assert.Empty(t, b.held(named("old").Key))
	assert.True(t, b.held(named("new").Key)[0].stored)
}

func TestServerStaysOnOneFront(t *testing.T) {
	b := newBook(10, 14)
	b.fronts = []front{{route.PortRange{First: 10, Last: 11}, []string{"one"}}, {route.PortRange{First: 12, Last: 14}, []string{"two"}}}
	b.write("a", 10, 7000, false)
	assert.Equal(t, []uint16{12, 13}, b.ask("b", nil, 7000, 9000))
	assert.Empty(t, b.ask("a", []uint16{10}, 7000, 8000, 9000), "a published server never changes address")
	b.fronts = b.fronts[1:]
	assert.Empty(t, b.ask("a", nil, 7000), "nor does one whose address is lost")
}
