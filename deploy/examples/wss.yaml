# A certificate from cert-manager, with which the edges serve wss://play.example.com/NAMESPACE/NAME for
# every server of a pool. The games speak plain WebSocket. Apply this in the install's namespace, point
# play.example.com at the pool's load balancer, and give the chart these values:
#   edge: {lowestPort: 443}
#   pools: {default: {ports: 443, nameTemplate: "play.example.com/{namespace}/{name}", options: {tls-secret: play-tls}}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: play
spec:
  secretName: play-tls
  dnsNames: [play.example.com]
  # An edge signs a handshake far faster with ECDSA than with RSA, which is cert-manager's default.
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  # This is an issuer of your own. An ACME one needs a DNS-01 solver, since the edges answer no HTTP-01 challenge.
  issuerRef: {kind: ClusterIssuer, name: letsencrypt}
