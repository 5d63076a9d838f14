version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (net.Conn).Close
        - (*crypto/tls.Conn).Close
        - (*google.golang.org/grpc.ClientConn).Close
    staticcheck:
      checks: [all, -QF1008] # server.Key.String() says more than server.String()
    testifylint:
      disable: [require-error]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [gameserver.relay/relay]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
