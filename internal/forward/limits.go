package forward

import (
	"fmt"

	"gameserver.relay/relay/internal/forward/sock"
	"gameserver.relay/relay/internal/forward/udp"
)

// ampleDescriptors are enough for 8,000 TCP players, besides the listeners.
const ampleDescriptors = 16384

// WarnOfLimits logs each limit of this host that could cost players, and what to set.
func (f *Forwarder) WarnOfLimits() {
	o := &f.options
	f.mu.Lock()
	listeners := 0
	for _, p := range f.ports {
		if p.hub == nil {
			listeners++
		}
	}
	f.mu.Unlock()
	public := 0
	for _, r := range o.Public {
		public += 2 * r.Len()
	}
	if limit, want := sock.DescriptorLimit(), max(listeners, public)+min(2*o.MaxSessions+1024, ampleDescriptors); limit < want {
		o.Log.Warn("the descriptor limit is low: each public port takes one for each protocol, and each TCP player two",
			"limit", limit, "fix", fmt.Sprintf("raise the hard limit to %d or more: ulimit -Hn, or LimitNOFILE in the unit of the relay or the container runtime", want))
	}
	receive, send := sock.BufferLimits(udp.BufferSize)
	for _, b := range []struct {
		sysctl string
		limit  int
	}{{"net.core.rmem_max", receive}, {"net.core.wmem_max", send}} {
		if b.limit < udp.BufferSize {
			o.Log.Warn("socket buffers are small, so a burst or a pause can drop datagrams",
				"bytes", b.limit, "fix", fmt.Sprintf("on the node, sysctl -w %s=%d", b.sysctl, udp.BufferSize))
		}
	}
}
