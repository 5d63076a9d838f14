# yaml-language-server: $schema=../relay.schema.json
# A Quilkin file, which `relay serve --config` runs as it is.
version: v1alpha1
filters:
  - name: quilkin.filters.capture.v1alpha1.Capture
    config:
      suffix:
        size: 3
        remove: true
  - name: quilkin.filters.token_router.v1alpha1.TokenRouter
clusters:
  - endpoints:
      - address: 198.18.1.2:7000
        metadata:
          quilkin.dev:
            tokens:
              - YWJj # abc
      - address: 198.18.1.2:7001
        metadata:
          quilkin.dev:
            tokens:
              - eHl6 # xyz
