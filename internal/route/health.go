package route

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// HealthPrefix starts the name of every option of a HealthCheck.
const HealthPrefix = "health-"

// The limits of a HealthCheck.
const (
	MaxHealthPayload   = 256
	MaxHealthThreshold = 100

	minHealthInterval, maxHealthInterval = 100 * time.Millisecond, time.Hour
	minHealthTimeout, maxHealthTimeout   = 10 * time.Millisecond, 10 * time.Second

	defaultHealthTimeout = HealthTimeout(2 * time.Second)

	// MinTenantInterval bounds what an annotation can make every edge send.
	MinTenantInterval = time.Second
)

// HealthCheck is how an edge finds out whether a route's backends are alive. A zero field is unset.
type HealthCheck struct {
	Kind         CheckKind
	Port         HealthPort // on the backend's own address, if not the port that players are sent to
	Send, Expect Payload    // for CheckUDP

	Interval HealthInterval // from the end of one check to the start of the next
	Timeout  HealthTimeout

	// So many results in a row make a dead backend alive, and a live one dead.
	Rise, Fall Threshold
}

// CheckKind is what a health check sends.
type CheckKind uint8

// The kinds.
const (
	NoCheck CheckKind = iota + 1
	CheckTCP
	CheckUDP
	CheckA2S    // the Source engine's A2S_INFO
	CheckRakNet // an unconnected ping
)

// HealthPort is the port that is checked.
type HealthPort uint16

// HealthInterval is the time between checks.
type HealthInterval time.Duration

// HealthTimeout is how long a check may take.
type HealthTimeout time.Duration

// Threshold is a number of results in a row.
type Threshold uint8

// Payload is the bytes of a datagram, or of a part of one.
type Payload string

// On reports whether there is a check.
func (h HealthCheck) On() bool { return h.Kind > NoCheck }

// Protocol is the one that the check uses, whatever the route's.
func (h HealthCheck) Protocol() Protocol {
	if h.Kind == CheckTCP {
		return TCP
	}
	return UDP
}

// WithDefaults fills in the timing. Two lost datagrams or a pause to load a map don't make a backend
// dead, and one that has stopped is found within about 20 seconds.
func (h HealthCheck) WithDefaults() HealthCheck {
	h.Interval, h.Timeout = cmp.Or(h.Interval, HealthInterval(5*time.Second)), cmp.Or(h.Timeout, defaultHealthTimeout)
	h.Rise, h.Fall = cmp.Or(h.Rise, 2), cmp.Or(h.Fall, 3)
	return h
}

// Validate refuses options that don't go together.
func (h HealthCheck) Validate() error {
	switch {
	case h.Kind == 0 && h != HealthCheck{}:
		return errors.New("the other health options have no effect without health-check")
	case h.Kind == CheckUDP && h.Send == "":
		return errors.New("health-check: udp needs health-send")
	case h.On() && h.Kind != CheckUDP && h.Send+h.Expect != "":
		return errors.New("health-send and health-expect are for health-check: udp")
	}
	return nil
}

// ofTenant slows down a tenant's check that is too frequent, and shortens one that
// would hold an edge's slot for long. An operator's NoCheck leaves the tenant no say.
func (h HealthCheck) ofTenant(operator HealthCheck) HealthCheck {
	if operator.Kind == NoCheck {
		return HealthCheck{}
	}
	h.Timeout = min(h.Timeout, defaultHealthTimeout)
	if h.Interval != 0 {
		h.Interval = max(h.Interval, HealthInterval(MinTenantInterval))
	}
	return h
}

var checkNames = []string{NoCheck: "off", CheckTCP: "tcp", CheckUDP: "udp", CheckA2S: "a2s", CheckRakNet: "raknet"}

func (k *CheckKind) set(text string) error {
	if text == "false" { // YAML reads an unquoted off as false
		text = "off"
	}
	return setByName(k, checkNames, text)
}

func (k *CheckKind) text() string { return checkNames[*k] }

func (p *HealthPort) set(text string) error {
	port, err := ParsePort(text)
	*p = HealthPort(port)
	return err
}

func (p *HealthPort) text() string { return textUnlessZero(uint16(*p)) }

func (i *HealthInterval) set(text string) error {
	return setDuration(i, text, minHealthInterval, maxHealthInterval)
}

func (i *HealthInterval) text() string { return textUnlessZero(time.Duration(*i)) }

func (t *HealthTimeout) set(text string) error {
	return setDuration(t, text, minHealthTimeout, maxHealthTimeout)
}

func (t *HealthTimeout) text() string { return textUnlessZero(time.Duration(*t)) }

func (t *Threshold) set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxHealthThreshold {
		return fmt.Errorf("want a whole number from 1 to %d", MaxHealthThreshold)
	}
	*t = Threshold(n)
	return nil
}

func (t *Threshold) text() string { return textUnlessZero(uint8(*t)) }

const hexPrefix = "hex:"

// set takes text as it is, or hexadecimal digits after "hex:".
func (p *Payload) set(text string) error {
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), hexPrefix); isHex {
		decoded, err := hex.DecodeString(strings.Join(strings.Fields(digits), ""))
		if err != nil {
			return fmt.Errorf("want pairs of hexadecimal digits after %q", hexPrefix)
		}
		text = string(decoded)
	} else if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("want text without control characters, or " + hexPrefix + " and the bytes in hexadecimal")
	}
	if text == "" || len(text) > MaxHealthPayload {
		return fmt.Errorf("want from 1 to %d bytes", MaxHealthPayload)
	}
	*p = Payload(text)
	return nil
}

// text is one word, since a policy's options have spaces between them.
func (p *Payload) text() string {
	text := string(*p)
	if strings.HasPrefix(strings.ToLower(text), hexPrefix) || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return hexPrefix + hex.EncodeToString([]byte(text))
	}
	return text
}

func setDuration[T ~int64](p *T, text string, least, most time.Duration) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < least || d > most {
		return fmt.Errorf("want a duration with its unit, from %s to %s", least, strings.TrimSuffix(most.String(), "0m0s"))
	}
	*p = T(d)
	return nil
}

func textUnlessZero[T comparable](value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprint(value)
}
