TOOLS := bin/tools
NPM_TOOLS := node_modules/.package-lock.json

# The race detector needs cgo and a C compiler.
RACE = $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)

.PHONY: build dev test test-race test-rolling-upgrade test-agones test-python test-cpp test-servers puppet-go puppet-cpp test-teeworlds test-clients clients-driver-go clients-driver-ts test-ts test-browser test-monitoring test-console test-s3 test-terraform check-terraform e2e sim planted jepsen scale soak versus bench bench-growth bench-cost bench-builds bench-pools bench-docs bench-client-go bench-client-ts bench-go bench-sweep upgrades fixture breaking baseline lint docs generate check-generated generate-ts check-ts

build:
	go build -o bin/lobbynode ./cmd/lobbynode

dev: build
	@exec bin/lobbynode dev --demo

# The race detector makes tests much slower, so `make test` keeps it for the replicated core and the
# public libraries, and `make test-race` uses it everywhere.
RACED := ./cluster/... ./shard/... ./transport/... ./client/... ./gameserver/...

# Many packages mostly wait for real processes, so more of them run than a small machine has cores.
test:
	@CGO_ENABLED=0 go test -p 5 $(filter-out $(shell go list $(RACED)),$(shell go list ./...))
	go test $(RACE) -p 5 $(RACED)

test-race:
	go test -race -p 4 -timeout 30m ./...

# docs/testing.md says what these need, and how long they take.
test-python:
	go test -tags python -run Python ./internal/checkserver

test-teeworlds:
	go test -count=1 -tags teeworlds ./test/teeworlds

# One build, under the sanitizers, serves targets that may run at once.
.PHONY: build-cpp bench-cpp-client
build-cpp:
	mkdir -p bin
	flock bin/cpp.lock sh -c 'cmake -S test/cpp/testdata -B bin/cpp && cmake --build bin/cpp --parallel 2'

test-clients: build-cpp

bench-cpp-client:
	cmake -S test/clients/testdata/cpp -B bin/cpp-bench -DCMAKE_BUILD_TYPE=Release -DCMAKE_UNITY_BUILD=ON
	cmake --build bin/cpp-bench --parallel 2
	bin/cpp-bench/client-checks bench 50000

test-cpp: build-cpp
	go test -count=1 -parallel 8 -tags cpp ./test/cpp $(ARGS)

# Its tests mostly wait, so the SDKs go through them at once.
SDKS := go cpp dotnet mono
test-servers: $(SDKS:%=puppet-%)
	go test -c -tags servers -o bin/servers/suite ./test/servers
	cd test/servers && echo $(SDKS) | xargs -P 4 -n 1 ../../bin/servers/suite -test.parallel 8 -test.timeout 10m $(ARGS) -sdk

puppet-go:
	go build -o bin/servers/gopuppet ./test/servers/gopuppet

puppet-cpp: build-cpp

test-agones: $(NPM_TOOLS)
	npm run --silent build --workspace test/agones
	go test -count=1 -tags agones -run Node ./test/agones

# Each language adds the target that builds its driver. ARGS='-drivers go,ts' runs only some.
test-clients: clients-driver-go clients-driver-ts
	go test -count=1 -parallel 16 -tags clients ./test/clients $(ARGS)

clients-driver-go:
	go build -o bin/clients/godriver ./test/clients/godriver

clients-driver-ts: $(NPM_TOOLS)
	npm run --silent build --workspace client/ts --workspace test/browser

test-ts: $(NPM_TOOLS)
	go test -count=1 -timeout 30m -tags browser -run Client ./test/browser

test-browser: $(NPM_TOOLS)
	npm run --silent build --workspace client/ts --workspace test/browser
	go test -count=1 -timeout 30m -tags browser -run Game ./test/browser

test-console: $(NPM_TOOLS)
	npm run --silent build --workspace client/ts --workspace test/browser
	go test -count=1 -timeout 30m -tags browser -run Console ./test/browser $(ARGS)

test-monitoring:
	go test -count=1 -tags prometheus ./test/monitoring

test-s3:
	go test -count=1 -tags s3 ./test/s3

test-terraform:
	go test -count=1 -tags terraform -parallel 4 -skip Modules ./test/terraform

check-terraform:
	go test -count=1 -tags terraform -run Modules ./test/terraform

e2e:
	go test -count=1 ./test/e2e

sim:
	go test -count=1 -timeout 1h ./test/sim -seeds 10000

planted:
	go test -count=1 -timeout 1h -v -tags planted ./test/planted

jepsen:
	go test -count=1 -timeout 2h -v -tags jepsen ./test/jepsen-lite $(ARGS)

scale:
	go test -count=1 -timeout 30m -v -tags jepsen,scale -run TestScale ./test/jepsen-lite

soak:
	go test -count=1 -timeout 1h -v -tags soak ./test/soak

upgrades:
	go test -count=1 -timeout 30m -tags upgrades -run 'Rolling|Release' ./test/formats

test-rolling-upgrade:
	go test -count=1 -timeout 30m -tags upgrades -run TestRollingUpgradeFromTheLastRelease ./test/formats

# test/versus is a module of its own, so that only it depends on etcd.
versus:
	go -C test/versus build -o $(CURDIR)/bin/versus .

bench: build versus etcd bin/release/lobbynode test/versus/colyseus/$(NPM_TOOLS)
	bin/versus $(ARGS)

bench-slow: build versus etcd
	bin/versus -jobs join_slow_disk,join_256_slow_disk,join_far,ticket_far $(ARGS)

.PHONY: bench-slow etcd
etcd:
	go -C test/versus/etcd build -o $(CURDIR)/bin/etcd go.etcd.io/etcd/server/v3

# The tests of upgrades name the last release.
bin/release/lobbynode: test/formats/release_test.go
	rm -rf bin/release && mkdir -p bin/release/source
	git archive $$(sed -n 's/^\tlastRelease *= "\(.*\)"/\1/p' $<) | tar -x -C bin/release/source
	go -C bin/release/source build -buildvcs=false -o ../lobbynode ./cmd/lobbynode
	rm -rf bin/release/source

test/versus/colyseus/$(NPM_TOOLS): test/versus/colyseus/package-lock.json
	npm ci --prefix test/versus/colyseus --ignore-scripts --no-audit --no-fund

bench-growth: build versus bin/release/lobbynode
	bin/versus growth $(ARGS)

# This puts the figures of the three above in docs/performance.md.
bench-docs: versus
	bin/versus docs $(ARGS)

bench-cost:
	go test -count=1 -timeout 1h -v -tags bench ./test/cost $(ARGS)

.PHONY: bench-matching bench-sockets
bench-matching:
	go test -count=1 -v -run TestLeadersAreTradedToSpreadMatching ./test/e2e -lopsided

bench-sockets:
	go test -count=1 -timeout 30m -v -run TestSocketsFollowTheNodes ./test/e2e -sockets 10000 $(ARGS)

bench-pools:
	go test -count=1 -timeout 30m -v -run 'TestJudging|Bound' ./test/demand -judge

bench-builds:
	go test -count=1 -timeout 30m -v -tags bench -run TestBuilds ./test/bench $(ARGS)

bench-client-go:
	go test -run '^$$' -bench OneChange -count 5 ./client

bench-client-ts: clients-driver-ts
	node test/browser/dist/client.bench.js

bench-go:
	go test -tags bench -run '^$$' -bench . -benchtime 1x -count 3 -timeout 1h -p 1 ./internal/matcher ./test/bench

# With no package named, go test prints as it goes.
bench-sweep:
	go test -C test/sweep -timeout 1h -run '^TestSweep$$' -measure $(ARGS)

lint: $(TOOLS)/golangci-lint $(TOOLS)/buf
	$(TOOLS)/golangci-lint run
	cd test/versus && $(CURDIR)/$(TOOLS)/golangci-lint run
	$(TOOLS)/buf lint

# The baseline is every .proto file of the last release, public and private. It is
# a file so that the check needs no git history.
BASELINE := tools/buf/baseline.binpb.gz

breaking: $(TOOLS)/buf
	$(TOOLS)/buf breaking --against $(BASELINE)
	go test -count=1 -run KeepTheirNumbers ./test/formats

# These two are for a release; see docs/upgrades.md.
baseline: breaking
	$(TOOLS)/buf build --exclude-source-info --output $(BASELINE)

fixture:
	go test -count=1 -tags fixture -run WriteFixture ./test/formats

# This rewrites the parts of the manual that are made from the source; see test/manual/generated.
# Packages take turns, because two of them may write to one page.
docs:
	REWRITE_DOCS=1 go test -count=1 -p 1 -run '^TestManual' \
		$$(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/ .*test\/manual\/generated/ {print $$1}')

generate: $(TOOLS)/buf
	$(TOOLS)/buf format --write
	$(TOOLS)/buf generate
	$(TOOLS)/buf generate --template fsm/pb/buf.gen.yaml

check-generated: generate
	@test -z "$$(git status --porcelain -- '*.proto' '*.pb.go' '*.pb.hpp' '*.connect.go' api/openapi.json client/csharp/src/gen | tee /dev/stderr)" || \
		{ echo "Generated code is out of date: run make generate and commit." >&2; exit 1; }

# The client's types and the bundles of the game and the console are committed, so that `make dev` needs no Node.
# Building them also checks all the TypeScript.
generate-ts: $(TOOLS)/buf $(NPM_TOOLS)
	$(TOOLS)/buf generate --template client/ts/buf.gen.yaml
	$(TOOLS)/buf generate --template internal/console/buf.gen.yaml
	npm run --silent build --workspaces

check-ts: generate-ts
	@test -z "$$(git status --porcelain -- client/ts/src/gen examples/bumpers/page/game.js internal/console/page/console.js | tee /dev/stderr)" || \
		{ echo "Generated TypeScript is out of date: run make generate-ts and commit." >&2; exit 1; }

$(NPM_TOOLS): package-lock.json
	npm ci --ignore-scripts

$(TOOLS)/buf: tools/buf/go.mod
	GOBIN=$(CURDIR)/$(TOOLS) go -C tools/buf install tool

$(TOOLS)/golangci-lint: tools/lint/go.mod
	GOBIN=$(CURDIR)/$(TOOLS) go -C tools/lint install tool

include deploy/dist.mk
include deploy/csharp/csharp.mk
