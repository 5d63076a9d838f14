package locate

import (
	"regexp"
	"strings"

	"gameserver.relay/relay/internal/route"
)

// container is what a process's cgroups say about it. The zero value means that it is in none.
type container struct {
	id     string
	podUID string // empty if no cgroup names a Pod, as without cgroupsPerQOS
}

// cgroups are the elements of a process's path in each hierarchy, by the hierarchy's number.
type cgroups map[string][]string

// parseCgroups reads /proc/PID/cgroup, whose lines are NUMBER:CONTROLLERS:PATH.
func parseCgroups(text string) cgroups {
	c := cgroups{}
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			c[fields[0]] = strings.Split(fields[2], "/")
		}
	}
	return c
}

// container returns the container that every hierarchy agrees on, of those that name one.
//
// What a path has in common with the agent's own is skipped, since the node may itself be a container.
func (c cgroups) container(agent cgroups) (found container) {
	for hierarchy, path := range c {
		for own := agent[hierarchy]; len(path) > 0 && len(own) > 0 && path[0] == own[0]; {
			path, own = path[1:], own[1:]
		}
		switch named := outermost(path); {
		case named.id == "":
		case found.id == "":
			found = named
		case named != found:
			return container{}
		}
	}
	return found
}

// podElement is "podUID" under the cgroupfs driver, and "kubepods-CLASS-podUID.slice" with underscores under
// systemd's. A static Pod has a hash there, which differs from its UID in the API server.
var podElement = regexp.MustCompile(`(?:^|-)pod([0-9a-f_-]{32,36})(?:\.slice)?$`)

// outermost returns the first container in a path. A tenant may be able to
// make cgroups inside its container's, and to give those any name.
func outermost(path []string) (c container) {
	for _, element := range path {
		// If only the kubelet uses systemd's driver, one element is SLICE:RUNTIME:ID.
		for name := range strings.SplitSeq(element, ":") {
			if c.id = containerID(name); c.id != "" {
				return c
			}
			if match := podElement.FindStringSubmatch(name); match != nil && c.podUID == "" {
				c.podUID = strings.ReplaceAll(match[1], "_", "-")
			}
		}
	}
	return container{}
}

// containerID reads the name of a container's cgroup. CRI-O's monitor, in crio-conmon-ID, isn't in the container.
func containerID(name string) string {
	name = strings.TrimSuffix(name, ".scope")
	for _, prefix := range []string{"", "cri-containerd-", "crio-", "docker-"} {
		if id, ok := strings.CutPrefix(name, prefix); ok && route.IsContainerID(id) {
			return id
		}
	}
	return ""
}
