GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

export CGO_ENABLED ?= 0

.PHONY: build demo test lint fuzz bench

build:
	go build -trimpath -o bin/relay ./cmd/relay

demo: build
	bin/relay demo $(ARGS)

# Property tests draw from this seed. With 0 each run picks its own.
SEED ?= 1

# -count=1, because Go's test cache can't see the binary that most tests run.
test:
	@scripts/need ip=iproute2 iperf3=iperf3
	assets=$$(scripts/kube-tools) && KUBEBUILDER_ASSETS=$$assets RAPID_SEED=$(SEED) go test -count=1 -parallel=4 $(ARGS) ./...

lint:
	go vet ./...
	GOARCH=arm64 go vet ./internal/forward/...
	scripts/go-tool $(GOLANGCI_LINT) run

FUZZTIME ?= 10s
fuzz:
	@grep -rHoE --include='*_test.go' '^func Fuzz\w+' internal | sed -E 's|/[^/]*:func | |' | while read -r dir target; do \
		go test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) "./$$dir" || exit; \
	done

bench: build
	@scripts/need ip=iproute2 nginx=nginx-light,libnginx-mod-stream
	go build -o bin/bench ./bench
	bin/bench $(ARGS)
