package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gameserver.relay/relay/internal/xds/resource"
)

var errNoAgents = status.Error(codes.FailedPrecondition, "agents are off in this install: the controller needs --agents")

// nodeService describes resource.NodeService to gRPC.
func (s *Server) nodeService() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{ServiceName: resource.NodeService, Streams: []grpc.StreamDesc{
		{StreamName: resource.AgentMethod, Handler: s.whileLeading(s.serveAgent), ClientStreams: true, ServerStreams: true},
		{StreamName: resource.OutboundMethod, Handler: s.whileLeading(serveOutbound), ClientStreams: true, ServerStreams: true},
	}}
}

// whileLeading refuses a stream on a standby, and ends it with the term. serve's context is the stream's.
//
// serve runs in a goroutine of its own, because only the handler's return interrupts a call to send or to receive.
func (s *Server) whileLeading(serve func(context.Context, *Table, resource.Stream) error) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		current := s.term.Load()
		if current == nil || current.ctx.Err() != nil {
			return errNotLeading
		}
		result := make(chan error, 1)
		go func() { result <- serve(stream.Context(), current.table, stream) }()
		select {
		case err := <-result:
			return err
		case <-current.ctx.Done():
			return errNotLeading
		}
	}
}

func (s *Server) serveAgent(ctx context.Context, t *Table, stream resource.Stream) error {
	if t.Agents == nil {
		return errNoAgents
	}
	var first resource.Report
	if err := resource.Receive(stream, &first); err != nil {
		return err
	}
	a, log := t.Agents.connect(first), s.options.Log.With("node", first.Node)
	defer t.Agents.disconnect(a)
	log.Info("agent connected")
	go func() {
		for {
			select {
			case <-a.outdated:
				_ = resource.Send(stream, t.Agents.assignment(a)) // on an error, Receive fails too
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		var r resource.Report
		if err := resource.Receive(stream, &r); err != nil {
			log.Info("agent disconnected", "cause", err)
			return err
		}
		t.Agents.record(a, r)
	}
}

func serveOutbound(ctx context.Context, t *Table, stream resource.Stream) error {
	var sources resource.Sources
	if err := resource.Receive(stream, &sources); err != nil {
		return err
	}
	defer t.Sources.add(&sources)()
	<-ctx.Done()
	return nil
}
