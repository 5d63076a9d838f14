package status

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// table is a row of headings followed by rows of cells.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// addColumns extends each row with the cells for its index, which doesn't count the headings.
func (t table) addColumns(headings []string, cells func(row int) []string) {
	t[0] = append(t[0], headings...)
	for i := range t[1:] {
		t[i+1] = append(t[i+1], cells(i)...)
	}
}

// String is empty if there are only headings.
func (t table) String() string {
	if len(t) == 1 {
		return ""
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(escape(cell), "-")
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a Builder can't fail
	}
	_ = w.Flush()
	return out.String()
}

// escape quotes text that has control characters, which could break a row or act on the terminal.
func escape(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// formatPort uses the syntax of --forward.
func formatPort(protocol string, addr netip.Addr, port uint16) string {
	if addr.IsValid() {
		return escape(protocol) + "/" + netip.AddrPortFrom(addr, port).String()
	}
	return escape(protocol) + "/" + strconv.Itoa(int(port))
}

func formatAddr(a netip.AddrPort) string {
	if !a.IsValid() {
		return ""
	}
	return a.String()
}

func formatBackends(backends []netip.AddrPort) string {
	switch len(backends) {
	case 0:
		return ""
	case 1:
		return backends[0].String()
	}
	return fmt.Sprintf("%s +%d", backends[0], len(backends)-1)
}

func (r Rates) packets() string { return formatRate(r.Packets.ToServer + r.Packets.ToPlayer) }
func (r Rates) bits() string    { return formatRate(8 * (r.Bytes.ToServer + r.Bytes.ToPlayer)) }

// formatRate uses at most three digits, as in 0.5, 640 and 1.28M.
func formatRate(n float64) string {
	const prefixes = " kMGT"
	i := 0
	for ; n >= 999.5 && i < len(prefixes)-1; i++ {
		n /= 1000
	}
	if i == 0 {
		if n >= 9.95 {
			return strconv.FormatFloat(n, 'f', 0, 64)
		}
		return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0")
	}
	return strconv.FormatFloat(n, 'g', 3, 64) + prefixes[i:i+1]
}

func sum[N uint64 | float64](counts map[string]N) (total N) {
	for _, n := range counts {
		total += n
	}
	return total
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
