package route

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"
)

// MaxLimit is far above any real cap or rate.
const MaxLimit = 100_000_000

// option is a field of a Policy as text. It is spelt the same in a flag, a config
// file, an annotation, a stored object, xDS and the state file.
type option struct {
	name  string
	value interface {
		set(text string) error
		text() string // empty if unset
	}
}

// options is the table of options, in the order of String.
func (p *Policy) options() []option {
	return []option{
		{"allow", &p.Allow},
		{"deny", &p.Deny},
		{"max-server-sessions", &p.MaxSessions},
		{"session-rate", &p.SessionRate},
		{"packet-rate", &p.PacketRate},
		{"proxy-protocol", &p.Header},
		{"sidecar", &p.Sidecar},
		{"balance", &p.Balance},
		{"max-connection-age", &p.MaxAge},
		{"tcp-path", &p.TCPPath},
		{"tls-alpn", &p.ALPN},
		{"outbound", &p.Outbound},
		{"outbound-rate", &p.OutboundRate},
		{"health-check", &p.Health.Kind},
		{"health-port", &p.Health.Port},
		{"health-send", &p.Health.Send},
		{"health-expect", &p.Health.Expect},
		{"health-interval", &p.Health.Interval},
		{"health-timeout", &p.Health.Timeout},
		{"health-rise", &p.Health.Rise},
		{"health-fall", &p.Health.Fall},
	}
}

// OptionNames lists the names that Set accepts.
var OptionNames = func() (names []string) {
	for _, o := range new(Policy).options() {
		names = append(names, o.name)
	}
	return names
}()

// fillUnset copies from defaults each option that p doesn't set.
func (p *Policy) fillUnset(defaults *Policy) {
	from := defaults.options()
	for i, o := range p.options() {
		if field := reflect.ValueOf(o.value).Elem(); field.IsZero() {
			field.Set(reflect.ValueOf(from[i].value).Elem())
		}
	}
}

// Set sets an option. Networks are added to those that it has already.
// An empty allow list admits nobody. It is stored as a deny list of
// every address, because an empty Allow means that the option is unset.
func (p *Policy) Set(name, value string) error {
	i := slices.Index(OptionNames, name)
	if i < 0 {
		return errors.New("unknown option: the options are " + strings.Join(OptionNames, ", "))
	}
	if payload, ok := p.options()[i].value.(*Payload); ok { // its letter case counts
		return payload.set(strings.TrimSpace(value))
	}
	value = strings.ToLower(strings.TrimSpace(value))
	if (name == "allow" || name == "deny") && strings.Trim(value, ", \t\r\n") == "" {
		if name == "allow" {
			p.Deny = allAddresses
		}
		return nil
	}
	return p.options()[i].value.set(value)
}

// String lists the options that are set, as in "deny=192.0.2.0/24 packet-rate=200".
// The tenant's restrictions are merged into them.
func (p Policy) String() string {
	p = p.Flatten()
	var items []string
	for _, o := range p.options() {
		if text := o.value.text(); text != "" {
			items = append(items, o.name+"="+text)
		}
	}
	return strings.Join(items, " ")
}

// ParsePolicy reads what String wrote. An unknown option is an error, because it may be a restriction.
func ParsePolicy(text string) (p Policy, err error) {
	for item := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(item, "=")
		if err := p.Set(name, value); err != nil {
			return Policy{}, fmt.Errorf("%.60q: %w", name, err)
		}
	}
	return p, nil
}

// set interns the list, since the ports of a server or a fleet each read the same text.
func (n *Networks) set(text string) error {
	err := n.Add(text)
	n.packed = unique.Make(n.packed).Value()
	return err
}

func (n *Networks) text() string { return n.String() }

func (l *Limit) set(text string) error {
	n, err := strconv.Atoi(text)
	switch {
	case text == "off" || text == "false" || err == nil && n == 0:
		*l = Unlimited
	case err != nil || n < 0 || n > MaxLimit:
		return fmt.Errorf("want a whole number up to %d, or off", MaxLimit)
	default:
		*l = Limit(n)
	}
	return nil
}

func (l *Limit) text() string {
	switch *l {
	case 0:
		return ""
	case Unlimited:
		return "off"
	}
	return strconv.Itoa(int(*l))
}

var headerNames = []string{NoHeader: "off", V1: "v1", V2: "v2", V2Every: "v2-every"}

func (h *Header) set(text string) error {
	if text == "false" { // YAML reads an unquoted off as false
		text = "off"
	}
	return setByName(h, headerNames, text)
}

func (h *Header) text() string { return headerNames[*h] }

func (s *Sidecar) set(text string) error {
	switch port, err := ParsePort(text); {
	case text == "true" || text == "on":
		*s = DefaultSidecar
	case text == "false" || text == "off":
		*s = NoSidecar
	case err != nil:
		return errors.New("want true, false, or the port that the sidecar listens on")
	default:
		*s = Sidecar(port)
	}
	return nil
}

func (s *Sidecar) text() string {
	switch *s {
	case 0:
		return ""
	case NoSidecar:
		return "false"
	}
	return strconv.Itoa(int(*s))
}

var balanceNames = []string{RoundRobin: "round-robin", LeastSessions: "least-sessions", Hash: "hash"}

func (b *Balance) set(text string) error { return setByName(b, balanceNames, text) }

func (b *Balance) text() string { return balanceNames[*b] }

var tcpPathNames = []string{Splice: "splice", Kernel: "kernel"}

func (p *TCPPath) set(text string) error { return setByName(p, tcpPathNames, text) }

func (p *TCPPath) text() string { return tcpPathNames[*p] }

func (d *Destinations) set(text string) (err error) {
	*d, err = ParseDestinations(text)
	return err
}

func (d *Destinations) text() string { return d.listed }

// setByName sets p to the index of text in names. Zero is unset, and has no name.
func setByName[T ~uint8](p *T, names []string, text string) error {
	i := slices.Index(names, text)
	if i < 1 {
		return errors.New("want one of " + strings.Join(names[1:], ", "))
	}
	*p = T(i)
	return nil
}

func (a *Age) set(text string) error {
	switch d, err := time.ParseDuration(text); {
	case text == "off" || text == "false" || err == nil && d == 0:
		*a = NoMaxAge
	case err != nil || d < time.Second || d > 30*24*time.Hour:
		return errors.New("want a duration with its unit, from 1s to 720h, or off")
	default:
		*a = Age(d)
	}
	return nil
}

func (a *Age) text() string {
	switch *a {
	case 0:
		return ""
	case NoMaxAge:
		return "off"
	}
	return time.Duration(*a).String()
}
