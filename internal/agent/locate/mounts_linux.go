package locate

import (
	"strconv"
	"strings"
)

// unescape undoes what the kernel does to a path in mountinfo.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// parseMounts reads /proc/PID/mountinfo. It returns where each network namespace is bind-mounted, by its inode number.
//
// A line is ID PARENT DEVICE ROOT MOUNTPOINT OPTIONS [TAG]... - TYPE SOURCE OPTIONS.
func parseMounts(text string) map[uint64][]string {
	mounts := map[uint64][]string{}
	for line := range strings.Lines(text) {
		mount, filesystem, _ := strings.Cut(line, " - ")
		if !strings.HasPrefix(filesystem, "nsfs ") {
			continue
		}
		fields := strings.Split(mount, " ")
		if len(fields) < 6 {
			continue
		}
		number, isNetwork := strings.CutPrefix(fields[3], "net:[")
		if inode, err := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64); isNetwork && err == nil {
			mounts[inode] = append(mounts[inode], unescape.Replace(fields[4]))
		}
	}
	return mounts
}
