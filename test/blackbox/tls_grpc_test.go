package blackbox

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"gameserver.relay/relay/test/rig"
	"gameserver.relay/relay/test/testca"
)

// serveGRPCEcho serves any method without TLS. It sends its port, and then echoes.
func serveGRPCEcho(t *testing.T, port int) {
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		for message := wrapperspb.String(fmt.Sprint(port)); ; {
			if err := stream.SendMsg(message); err != nil {
				return err
			}
			if err := stream.RecvMsg(message); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}))
	listener := rig.ListenTCP(t, loopback(port).String())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

// grpcStream is a stream in both directions, on a connection of its own.
type grpcStream struct {
	grpc.ClientStream
	t       *testing.T
	backend string // its port
	sent    int
}

func openGRPCStream(t *testing.T, creds credentials.TransportCredentials) *grpcStream {
	conn := rig.Must(grpc.NewClient("passthrough:///"+public, grpc.WithTransportCredentials(creds), grpc.WithNoProxy()))(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	t.Cleanup(func() { cancel(); _ = conn.Close() })
	s := &grpcStream{t: t, ClientStream: rig.Must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/game.Echo/Stream"))(t)}
	s.backend = s.receive()
	return s
}

func (s *grpcStream) receive() string {
	var message wrapperspb.StringValue
	require.NoError(s.t, s.RecvMsg(&message))
	return message.GetValue()
}

func (s *grpcStream) echo() {
	s.sent++
	text := fmt.Sprint("message ", s.sent)
	require.NoError(s.t, s.SendMsg(wrapperspb.String(text)))
	require.Equal(s.t, text, s.receive())
}

func (s *grpcStream) certificate() *x509.Certificate {
	edge, _ := peer.FromContext(s.Context())
	return edge.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0]
}

func TestGRPCStreamsThroughABalancedPortWhileTheCertificateIsRenewed(t *testing.T) {
	if !rig.Isolate(t) {
		return
	}
	const host = "api.example.com"
	ca := testca.New()
	old, renewed, creds := saveCertificate(t, ca.Issue(host)), ca.Issue(host), credentials.NewTLS(ca.Client(host))
	serveGRPCEcho(t, 7000)
	serveGRPCEcho(t, 7001)
	rig.ServeFile(t, rig.RoutesFile(fmt.Sprintf(
		"{protocol: tcp, listen: 20000, to: ['%s', '%s'], tls-alpn: h2, %s}", loopback(7000), loopback(7001), old.options())), "--workers", "1")

	streams := []*grpcStream{openGRPCStream(t, creds), openGRPCStream(t, creds)}
	assert.ElementsMatch(t, []string{"7000", "7001"}, []string{streams[0].backend, streams[1].backend})
	for _, s := range streams {
		assert.True(t, s.certificate().Equal(old.Leaf))
	}

	// Between these two writes the files don't match, and the last good pair must serve.
	rig.WriteFile(t, old.keyFile, string(renewed.KeyPEM))
	assert.True(t, openGRPCStream(t, creds).certificate().Equal(old.Leaf))
	rig.WriteFile(t, old.certFile, string(renewed.CertPEM))
	rig.Eventually(t, "a new connection to see the new certificate", func() bool {
		for _, s := range streams {
			s.echo()
		}
		return openGRPCStream(t, creds).certificate().Equal(renewed.Leaf)
	})

	for _, s := range streams {
		s.echo()
		require.NoError(t, s.CloseSend())
		assert.ErrorIs(t, s.RecvMsg(new(wrapperspb.StringValue)), io.EOF, "which is how gRPC reports the status OK")
	}
}
