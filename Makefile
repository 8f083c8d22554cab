GOLANGCI_LINT_VERSION := 2.12.2

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spillway
GOLANGCI_LINT_DIR := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT := $(GOLANGCI_LINT_DIR)/bin/golangci-lint
SERVICES := integration/services/services.sh
BENCH_SERVERS := --state .services/bench --port-offset 500
# The race detector leaves out SQLite's translated C, which it would make many times slower.
RACE := -race -gcflags=modernc.org/sqlite/lib=-race=false -gcflags=modernc.org/libc/...=-race=false
# The compiler and the linters are much quicker if they collect garbage less often.
MORE_MEMORY := GOGC=400 GOMEMLIMIT=4GiB

# The commit of the last release.
RELEASE := 9d5b4c477f54d3ce91fe45218dc0075c87a00c94

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

.PHONY: build dist test-dist test-upgrade test-debezium test-connect test-300-tables lint test-tools test test-all bench chaos services-up services-down

build:
	CGO_ENABLED=0 go build -o bin/spillway ./cmd/spillway

dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
			go build -trimpath -buildvcs=auto -ldflags='-s -w' -o dist/spillway-$$platform ./cmd/spillway || exit; \
	done
	cp LICENSE dist/
	cd dist && $$(command -v sha256sum || echo shasum -a 256) spillway-* >SHA256SUMS

test-dist: dist
	integration/release/check.sh

test-upgrade:
	rm -rf bin/release
	mkdir -p bin/release
	git archive $(RELEASE) | tar -x -C bin/release
	cd bin/release && CGO_ENABLED=0 go build -buildvcs=false -o ../spillway-release ./cmd/spillway
	rm -rf bin/release
	go test -tags integration ./integration/upgrade -count=1 -release=$(CURDIR)/bin/spillway-release

# SEED=2 gives another workload.
test-debezium:
	$(SERVICES) install connect apicurio
	go test -tags integration ./integration/debezium -v -count=1 -timeout=30m -whole -changes=100 -seed=$(or $(SEED),1)

test-connect:
	$(SERVICES) install jdbcsink
	go test -tags integration ./integration/fromconnect -v -count=1 -parallel=4 -timeout=30m -whole

test-300-tables:
	$(SERVICES) install connect apicurio
	go test -tags integration ./integration/debezium -v -count=1 -timeout=30m -whole -drifting=300 -changes=6 -encodings='^typed$$' \
		-run 'Copy/(mysql|postgres)$$/typed/mirror'

# The linter's cache holds file paths, so a cache that checkouts share reports findings in files that are gone.
lint: $(GOLANGCI_LINT)
	$(MORE_MEMORY) go build ./...
	$(MORE_MEMORY) go vet -tags integration ./...
	$(MORE_MEMORY) GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" "$(GOLANGCI_LINT)" run ./...

# Compiling the linter takes minutes, so conda-forge's build comes first.
$(GOLANGCI_LINT):
	micromamba create --quiet --yes --prefix "$(GOLANGCI_LINT_DIR)" --override-channels --channel conda-forge --no-deps \
		golangci-lint=$(GOLANGCI_LINT_VERSION) || \
		GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

# Packages that start goroutines of their own. The chaos test runs whole members.
CONCURRENT := ./processor/... ./dlq/... ./offsets/... ./budget/... ./internal/kafka/... ./internal/notify/... \
	./internal/sink/kafkasink/... ./internal/format/registry/...

# The tests themselves run with Go's usual garbage collection.
GO_TEST = $(MORE_MEMORY) go test -exec 'env -u GOGC -u GOMEMLIMIT' -vet=off -count=1 -parallel=4 -timeout=40m \
	-tags integration$(shell docker info >/dev/null 2>&1 && echo ,docker)

# With a Docker engine the tests start containers. Without one they would start the local servers
# themselves, but the downloads would then count against their timeout.
test-tools:
	docker info >/dev/null 2>&1 || $(SERVICES) up
	$(SERVICES) browser
	$(SERVICES) promtool
	$(SERVICES) checkers
	$(SERVICES) install connect jdbcsink kdc

# vet is part of lint. The sink's slow package goes first, so that it does not run alone at the end.
# Time that those tests leave idle goes to compiling for the race detector.
test: test-tools
	$(MORE_MEMORY) nice -n 19 go build -tags integration $(RACE) ./cmd/spillway ./integration/testkit/... & \
		$(GO_TEST) ./internal/sink/sqlsink $$(go list ./... | grep -v integration/chaos); \
		status=$$?; wait; exit $$status
	$(GO_TEST) $(RACE) ./integration/chaos $(CONCURRENT)
	$(GO_TEST) -tags docker ./integration/testkit/testenv

test-all: test-tools
	SPILLWAY_TEST_ALL=1 $(GO_TEST) $(RACE) ./...

# BENCH passes flags, such as BENCH="-db mysql -only Clean".
bench: build
	$(SERVICES) --production $(BENCH_SERVERS) start
	go test ./internal/db/mysql -run '^$$' -bench Pipeline -benchtime 10s -count 3
	go run ./integration/bench $(BENCH)

# The long fault run starts servers of its own. SEED=2 gives other rows and faults, and DB=mysql another sink.
# FAULTS=40 ROWS=400000 is a short one, with each kind of fault.
chaos:
	go test -tags integration ./integration/chaos -v -count=1 -timeout=4h -run 'TestChaos/.*/EveryRow' -cluster -patience=6m \
		-faults=$(or $(FAULTS),1000) -rows=$(or $(ROWS),10000000) -seed=$(or $(SEED),1) -databases=$(or $(DB),postgres18)

services-up:
	@$(SERVICES) up

services-down:
	@$(SERVICES) down
	@$(SERVICES) $(BENCH_SERVERS) down
