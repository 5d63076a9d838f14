# The bootstrap of a stock Envoy as an edge. Mount the Secret relay-edge-tls at /etc/relay/tls.
node: {id: envoy, cluster: edges}
dynamic_resources:
  ads_config:
    api_type: DELTA_GRPC
    grpc_services:
      - envoy_grpc:
          cluster_name: controller
          retry_policy:
            retry_back_off: {base_interval: 0.1s, max_interval: 2s}
  cds_config: {ads: {}, initial_fetch_timeout: 0s}
  lds_config: {ads: {}, initial_fetch_timeout: 0s}
static_resources:
  clusters:
    # Each attempt goes to the next controller, until it reaches the leader.
    - name: controller
      type: STRICT_DNS
      connect_timeout: 2s
      load_assignment:
        cluster_name: controller
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: relay-xds.relay.svc, port_value: 18000}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive: {interval: 10s, timeout: 5s}
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2]
            tls_certificates:
              - certificate_chain: {filename: /etc/relay/tls/tls.crt}
                private_key: {filename: /etc/relay/tls/tls.key}
            validation_context:
              trusted_ca: {filename: /etc/relay/tls/ca.crt}
              match_typed_subject_alt_names:
                - {san_type: DNS, matcher: {exact: relay-xds.relay.svc}}
