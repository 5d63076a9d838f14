package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"gameserver.relay/relay/internal/admin/api"
)

const (
	maxCertificateRows = 20
	maxHostsInRow      = 2
)

// Certificate is one certificate. If the edges have different versions, it is the one that is worst off.
type Certificate struct {
	api.Certificate
	Edge   string `json:"edge"`   // that has this version
	Routes int    `json:"routes"` // that name it
}

// urgency orders certificates by how soon they need attention.
func urgency(c *api.Certificate, now time.Time) int {
	switch {
	case c.Invalid(now) != "":
		return 2
	case c.Risk(now) != "":
		return 1
	}
	return 0
}

// addCertificates lists the routes' certificates, the most urgent first, and adds their problems.
func (r *Report) addCertificates(s sample, now time.Time) {
	worseFirst := func(a, b Certificate) int {
		return cmp.Or(cmp.Compare(urgency(&b.Certificate, now), urgency(&a.Certificate, now)), a.NotAfter.Compare(b.NotAfter), cmp.Compare(a.Name, b.Name))
	}
	worst, users := map[string]Certificate{}, map[string]map[routeID]bool{}
	for _, edge := range s {
		for _, route := range edge.routes {
			for _, c := range route.Certificates {
				version := Certificate{Certificate: c, Edge: edge.name}
				if users[c.Name] == nil {
					worst[c.Name], users[c.Name] = version, map[routeID]bool{}
				} else if worseFirst(version, worst[c.Name]) < 0 {
					worst[c.Name] = version
				}
				users[c.Name][idOf(&route)] = true
			}
		}
	}
	for name, c := range worst {
		c.Routes = len(users[name])
		r.Certificates = append(r.Certificates, c)
	}
	slices.SortFunc(r.Certificates, worseFirst)
	r.diagnoseCertificates(now)
}

func (r *Report) diagnoseCertificates(now time.Time) {
	urgent := slices.DeleteFunc(slices.Clone(r.Certificates), func(c Certificate) bool { return urgency(&c.Certificate, now) == 0 })
	for _, c := range urgent[:min(len(urgent), maxListed)] {
		subject := "the certificate " + c.Name
		if len(r.Edges) > 1 {
			subject += " on " + c.Edge
		}
		if invalid := c.Invalid(now); invalid != "" {
			r.fail("%s %s, so clients refuse it", subject, invalid)
		}
		if risk := c.Risk(now); risk != "" {
			r.warn("%s %s", subject, risk)
		}
	}
	if more := len(urgent) - maxListed; more > 0 {
		r.warn("%d more certificates need attention", more)
	}
}

func (r Report) certificates() string {
	t := table{{"CERTIFICATE", "ID", "HOSTS", "EXPIRES", "LEFT", "ROUTES"}}
	for _, c := range r.Certificates[:min(len(r.Certificates), maxCertificateRows)] {
		hosts := strings.Join(c.Hosts[:min(len(c.Hosts), maxHostsInRow)], ",")
		if more := len(c.Hosts) + c.MoreHosts - maxHostsInRow; more > 0 {
			hosts += fmt.Sprintf(" +%d", more)
		}
		expires, left := c.NotAfter.UTC().Format(time.RFC3339), duration.HumanDuration(time.Until(c.NotAfter))
		if c.Missing() {
			expires, left = "", "missing"
		} else if time.Now().After(c.NotAfter) {
			left = "expired"
		}
		t.add(c.Name, c.ID, hosts, expires, left, fmt.Sprint(c.Routes))
	}
	if more := len(r.Certificates) - maxCertificateRows; more > 0 {
		return t.String() + fmt.Sprintf("and %d more certificates, which -o json lists\n", more)
	}
	return t.String()
}
