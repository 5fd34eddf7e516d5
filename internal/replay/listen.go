package replay

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"

	"github.com/tenure/tenure/activities/provider"
)

const (
	serverName = "replay.tenure.invalid"
	// tlsRecord is the first byte of a TLS handshake.
	tlsRecord = 0x16
)

// listen serves a frontend on a free port of the host, until stop is called.
func listen(ctx context.Context, f *frontend, host netip.Addr) (_ provider.StandIn, stop func(), _ error) {
	certificate, err := newCertificate(host)
	if err != nil {
		return provider.StandIn{}, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(host, 0).String())
	if err != nil {
		return provider.StandIn{}, nil, err
	}
	server := grpc.NewServer(
		grpc.Creds(eitherTransport{insecure.NewCredentials(), credentials.NewServerTLSFromCert(&certificate)}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	workflowservice.RegisterWorkflowServiceServer(server, f)
	checks := health.NewServer()
	checks.SetServingStatus(workflowservice.WorkflowService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(server, checks)
	go func() { _ = server.Serve(listener) }() // If it fails, no worker polls, and the report says so.
	return provider.StandIn{
		Address: listener.Addr().String(), ServerName: serverName, Token: f.token,
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
	}, server.Stop, nil
}

// newCertificate returns one that can sign no other, and whose key never leaves memory.
func newCertificate(host netip.Addr) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName}, IPAddresses: []net.IP{host.AsSlice()},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}

// eitherTransport leaves the choice of TLS to the worker, which makes it as it does for the real server.
// Its settings alone would not tell.
type eitherTransport struct {
	credentials.TransportCredentials
	secure credentials.TransportCredentials
}

func (e eitherTransport) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, transport := peekedConn{raw, bufio.NewReader(raw)}, e.TransportCredentials
	if first, err := conn.reader.Peek(1); err == nil && first[0] == tlsRecord {
		transport = e.secure
	}
	from, err := netip.ParseAddrPort(raw.RemoteAddr().String())
	if err != nil {
		return nil, nil, err
	}
	ready, info, err := transport.ServerHandshake(conn)
	return ready, &connection{AuthInfo: info, peer: from}, err
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(into []byte) (int, error) { return c.reader.Read(into) }

// connection is what is known of the other end of one.
type connection struct {
	credentials.AuthInfo
	peer      netip.AddrPort
	isWorkers atomic.Bool
}

func connectionOf(ctx context.Context) *connection {
	from, _ := peer.FromContext(ctx)
	return from.AuthInfo.(*connection) // ServerHandshake gives every connection one.
}
