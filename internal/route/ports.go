package route

import (
	"fmt"
	"strconv"
	"strings"
)

// PortRange is the ports from First to Last, inclusive. The zero value is empty.
type PortRange struct{ First, Last uint16 }

// ParsePort reads a port number.
func ParsePort(s string) (uint16, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("port %.40q is not a number from 1 to 65535", s)
	}
	return uint16(n), nil
}

// ParsePortRange reads "7777" or "20000-20999".
func ParsePortRange(s string) (PortRange, error) {
	from, to, isRange := strings.Cut(s, "-")
	if !isRange {
		to = from
	}
	first, err := ParsePort(from)
	if err != nil {
		return PortRange{}, err
	}
	last, err := ParsePort(to)
	if err != nil {
		return PortRange{}, err
	}
	if last < first {
		return PortRange{}, fmt.Errorf("port range %d-%d runs backwards", first, last)
	}
	return PortRange{first, last}, nil
}

// Len is the number of ports in the range.
func (r PortRange) Len() int {
	if r.First == 0 {
		return 0
	}
	return int(r.Last-r.First) + 1
}

// At returns the range's i-th port.
func (r PortRange) At(i int) uint16 { return r.First + uint16(i) }

// Contains reports whether port is in the range.
func (r PortRange) Contains(port uint16) bool { return port != 0 && r.First <= port && port <= r.Last }

// Overlaps reports whether the two ranges share a port.
func (r PortRange) Overlaps(o PortRange) bool { return r.Contains(o.First) || o.Contains(r.First) }

// Intersect returns the ports that are in both ranges.
func (r PortRange) Intersect(o PortRange) PortRange {
	if !r.Overlaps(o) {
		return PortRange{}
	}
	return PortRange{max(r.First, o.First), min(r.Last, o.Last)}
}

func (r PortRange) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}
