package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"gameserver.relay/relay/internal/xds/resource"
)

// authorize keeps agents and edges to their own methods, all of which are streams. Every
// node has the agents' certificate, so that one must not open the routes or the peer key.
func (s *Server) authorize(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, serve grpc.StreamHandler) error {
	from, _ := peer.FromContext(stream.Context())
	chain := from.AuthInfo.(credentials.TLSInfo).State.PeerCertificates
	isAgent := len(chain) > 0 && chain[0].Subject.CommonName == s.options.AgentName
	switch forAgents := info.FullMethod == "/"+resource.NodeService+"/"+resource.AgentMethod; {
	case forAgents && !isAgent:
		return status.Errorf(codes.PermissionDenied, "an agent needs a certificate with the common name %s", s.options.AgentName)
	case isAgent && !forAgents:
		return status.Errorf(codes.PermissionDenied, "a certificate with the common name %s is only for agents", s.options.AgentName)
	}
	return serve(service, stream)
}

// isAuthenticated reports whether a stream's client has shown a certificate that the server has verified.
func isAuthenticated(ctx context.Context) bool {
	from, _ := peer.FromContext(ctx)
	info, _ := from.AuthInfo.(credentials.TLSInfo)
	return len(info.State.VerifiedChains) > 0
}
