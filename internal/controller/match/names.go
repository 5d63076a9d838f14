package match

import (
	"iter"
	"strings"

	"gameserver.relay/relay/internal/route"
)

// nameIndex holds the names that are in use, of which no two overlap. Two names overlap if one
// connection could match both, since the edge would then give it to the more specific one.
// That is so if they have a host in common, and one's path is the other's or below it.
// The wildcard *.example.com has example.com and every host below it.
//
// A name without a host also overlaps those whose hosts its players may dial, which are marked anyHost.
type nameIndex struct {
	used, refused map[match]nameUse
	counts        map[nameNode]int
}

// nameUse is how a server uses its name.
type nameUse struct {
	namespace string
	anyHost   bool

	// published says that players already dial the name. Refusing it would drop
	// them, so it may overlap names of its own namespace.
	published bool
}

// nameNode counts the names in use that are at a path, or those that are below it.
type nameNode struct {
	pool, host, path string
	below            bool
	namespace        string // empty for the count of all
}

// Besides under its own host, a name is counted under these, which no name can have.
const (
	markedHosts = "?" // if it is marked anyHost
	hostsBelow  = "." // followed by each domain that is above its host
)

func newNameIndex() *nameIndex {
	return &nameIndex{used: map[match]nameUse{}, refused: map[match]nameUse{}, counts: map[nameNode]int{}}
}

// add puts a name in use unless it overlaps another, and reports whether it is in use.
func (x *nameIndex) add(name match, use nameUse) bool {
	if old, used := x.used[name]; used {
		if old.namespace == use.namespace {
			return true
		}
		delete(x.used, name)
		x.count(name, old, -1)
	}
	if x.overlaps(name, use) {
		x.refused[name] = use
		return false
	}
	delete(x.refused, name)
	x.used[name] = use
	x.count(name, use, 1)
	return true
}

// remove drops a name. It returns the refused names that can now be added.
func (x *nameIndex) remove(name match) (freed []match) {
	delete(x.refused, name)
	use, used := x.used[name]
	if !used {
		return nil
	}
	delete(x.used, name)
	x.count(name, use, -1)
	for other, use := range x.refused {
		if other.pool == name.pool && !x.overlaps(other, use) {
			freed = append(freed, other)
		}
	}
	return freed
}

func (x *nameIndex) count(name match, use nameUse, change int) {
	host, path := route.SplitName(name.text)
	hosts := []string{host}
	if use.anyHost && host != "" {
		hosts = append(hosts, markedHosts)
	}
	for domain := range domainsAbove(host) {
		hosts = append(hosts, hostsBelow+domain)
	}
	for _, host := range hosts {
		for prefix := range pathPrefixes(path) {
			for _, namespace := range []string{"", use.namespace} {
				node := nameNode{name.pool, host, prefix, prefix != path, namespace}
				if x.counts[node] += change; x.counts[node] == 0 {
					delete(x.counts, node)
				}
			}
		}
	}
}

func (x *nameIndex) overlaps(name match, use nameUse) bool {
	host, path := route.SplitName(name.text)
	hosts := []string{host}
	if host == "" {
		hosts = append(hosts, markedHosts)
	} else if use.anyHost {
		hosts = append(hosts, "")
	}
	if domain, wildcard := strings.CutPrefix(host, "*."); wildcard {
		hosts = append(hosts, domain, hostsBelow+domain)
	} else {
		hosts = append(hosts, "*."+host)
	}
	for domain := range domainsAbove(host) {
		hosts = append(hosts, "*."+domain)
	}
	taken := func(host, path string, below bool) bool {
		n := x.counts[nameNode{name.pool, host, path, below, ""}]
		if use.published {
			n -= x.counts[nameNode{name.pool, host, path, below, use.namespace}]
		}
		return n > 0
	}
	for _, host := range hosts {
		if taken(host, path, true) {
			return true
		}
		for prefix := range pathPrefixes(path) {
			if taken(host, prefix, false) {
				return true
			}
		}
	}
	return false
}

// domainsAbove yields "b.c" and "c" for "a.b.c". It leaves out those too long for
// a wildcard, or a name with many labels and a deep path would take megabytes to count.
func domainsAbove(host string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for covering := range route.CoveringHosts(strings.Replace(host, "*", "any", 1)) {
			if domain, wildcard := strings.CutPrefix(covering, "*."); wildcard && !yield(domain) {
				return
			}
		}
	}
}

// pathPrefixes yields "/a/b", "/a" and "" for "/a/b".
func pathPrefixes(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := path; yield(rest) && rest != ""; {
			rest = rest[:strings.LastIndexByte(rest, '/')]
		}
	}
}
