VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD    = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/millrace/millrace/internal/version.release=$(VERSION)'
MODULES  = . bench examples/gorm
TARGETS  = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
TOOLS    = $(shell scripts/tools-dir)

export PATH := $(PATH):$(TOOLS)/bin

.PHONY: build test test-full test-cross lint fuzz bench dist

build:
	$(BUILD) -o bin/ ./cmd/millrace

# Needs only Go, and Debian's or Ubuntu's package archive. Most of a first run is
# compilation, so it leaves vet to the lint target, and omits debug information.
QUICK_TEST = CGO_ENABLED=0 go test -vet=off -gcflags=all=-dwarf=false
test:
	scripts/install-tools test
	$(QUICK_TEST) ./...
	cd examples/gorm && $(QUICK_TEST) ./...

# The same tests with the race detector and pool's checked mode. The build tag
# selects the servers from conda-forge: PostgreSQL 18, Oracle's MySQL and SeaweedFS.
test-full:
	scripts/install-tools full
	go test -tags full -race -timeout 30m ./...

# The code that depends on byte order, word size, assembly or unsafe pointers, from an amd64 host.
PORTABLE = ./wire ./readall ./internal/textenc ./export/internal/pgtext
test-cross:
	scripts/install-tools cross
	go test -gcflags=all=-d=checkptr $(PORTABLE)
	go test -tags purego $(PORTABLE)
	GOARCH=386 go test $(PORTABLE)
	GOARCH=s390x go test -exec qemu-s390x $(PORTABLE)
	GOARCH=arm64 go test -exec qemu-aarch64 ./wire

lint:
	scripts/install-tools lint
	go build -o bin/ ./cmd/poolcheck
	set -e; for module in $(MODULES); do (cd $$module; go vet ./...; $(TOOLS)/bin/golangci-lint run ./...; $(CURDIR)/bin/poolcheck ./...); done
	$(TOOLS)/bin/golangci-lint run --build-tags full,poolcheck ./pool/... ./internal/... ./export/mysql/...

FUZZTIME ?= 1m
fuzz:
	scripts/fuzz $(FUZZTIME)

RUN ?= ^(export|sync|structs|pool|compress|jsonio|wire|readall)/
ROUNDS ?= 7
bench:
	scripts/install-tools bench
	cd bench && go run -tags full . -run '$(RUN)' -rounds $(ROUNDS) -chart ../docs/speed.svg

dist:
	rm -rf dist
	set -e; for target in $(TARGETS); do \
		name=millrace-$(VERSION)-$${target%/*}-$${target#*/}; \
		GOOS=$${target%/*} GOARCH=$${target#*/} $(BUILD) -o dist/$$name/ ./cmd/...; \
		cp README.md LICENSE dist/$$name/; \
		case $$target in \
		windows/*) (cd dist && python3 -m zipfile -c $$name.zip $$name) ;; \
		*) tar -C dist -czf dist/$$name.tar.gz $$name ;; \
		esac; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 millrace-* > SHA256SUMS
