# Build with scripts/image, which supplies the empty base and the user. Plain
# `ko build` would pull ko's default base.
defaultPlatforms:
  - linux/amd64
  - linux/arm64

# As in `make build`, so that the two share Go's build cache.
defaultEnv:
  - CGO_ENABLED=0
defaultFlags:
  - -trimpath
