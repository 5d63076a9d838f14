package client

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/grpc"

	"gameserver.relay/relay/internal/xds/resource"
)

// sourcesInterval is how soon the controller learns that a floating address has moved.
const sourcesInterval = time.Second

// WatchSources polls for the addresses that an edge can send from until ctx ends, and
// calls changed with each new list. It starts from an empty list.
func WatchSources(ctx context.Context, poll func() []netip.Addr, changed func([]netip.Addr)) {
	var last []netip.Addr
	for tick := time.Tick(sourcesInterval); ; {
		if sources := poll(); !slices.Equal(sources, last) {
			changed(sources)
			last = sources
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// reportSources holds a stream open for as long as the edge has the same addresses. With none
// it opens no stream, so a control plane that has sent no outbound route never sees one.
//
// Errors are ignored. If the connection or the leader has gone, the ADS stream fails too, and this starts again.
func reportSources(ctx context.Context, conn *grpc.ClientConn, poll func() []netip.Addr) {
	withdraw := func() {}
	WatchSources(ctx, poll, func(sources []netip.Addr) {
		withdraw()
		if len(sources) == 0 {
			return
		}
		var streamCtx context.Context
		streamCtx, withdraw = context.WithCancel(ctx)
		if stream, err := openNodeStream(streamCtx, conn, resource.OutboundMethod); err == nil {
			_ = resource.Send(stream, &resource.Sources{Addresses: sources})
		}
	})
	withdraw()
}
