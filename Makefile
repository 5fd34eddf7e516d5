GO ?= go

# One configuration for every target, so that the Temporal server is compiled
# once. The tag lets the embedded server start workers as subprocesses.
TAGS := computeprovider_subprocess
export CGO_ENABLED := 0
export GOFLAGS := $(shell $(GO) env GOFLAGS) -trimpath -tags=$(TAGS)

# Leaving out the debug information halves the time that a link takes, and lint runs vet.
TEST := $(GO) test -ldflags='-s -w' -vet=off -timeout 20m

GOLANGCI_LINT_VERSION := v2.12.2
WORKFLOWCHECK_VERSION := v0.6.0

# Tools are built once, outside the checkout, so that every clone shares them.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tenure-tools
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
WORKFLOWCHECK ?= $(TOOLS)/workflowcheck-$(WORKFLOWCHECK_VERSION)/workflowcheck

# Packages with goroutines of their own that link neither the Temporal server nor
# a cloud's SDK, which take too long to build a second time for the race detector.
RACE_PACKAGES := ./activities ./activities/provider/process ./activities/provider/providertest ./internal/dashboard ./internal/replay/... ./starter ./worker

# Which stories test-start-dev and test-production run.
STORIES ?= .

# For how long chaos does harm, and what it chooses by. With a seed of 0 it picks one.
DURATION ?= 20m
SEED ?= 0

# How many random runs soak plays. It begins at SEED too.
RUNS ?= 1000

# For how long each fuzz test runs.
FUZZTIME ?= 1m

# Which benchmarks run: a regular expression for what follows TestBench in their names, or for the rows of bench-rollback.
BENCH ?= .

# The image's tag, and what `tenure version` reports in it.
VERSION ?= $(shell git describe --tags --always --dirty)

# How many rows of bench-rollback are played at once.
AT_ONCE ?= 9

.PHONY: build demo test test-race test-start-dev test-production production-stories production-contract production-stores test-typescript test-browser test-cluster test-guards soak fuzz chaos bench bench-cluster bench-rollback bench-rollback-production bench-false-alarms fixtures docs lint lint-release dist image clean

build:
	$(GO) build -o bin/tenure ./cmd/tenure

demo: build
	bin/tenure demo

# The two longest packages start first, and the others run beside them.
# Collecting garbage less often trades memory for time.
test:
	GOGC=400 $(TEST) -tags $(TAGS),contract -p 3 ./internal/testing/stories ./workflows ./...

# Random runs of the simulator, on every core. Each has the seed after that of the one before.
soak:
	$(TEST) -count 1 -timeout 0 -v -run '^TestPromisesHoldInRandomRuns$$' ./workflows -random.runs $(RUNS) -random.seed $(SEED)

# Takes one guard at a time out of the product. The random runs of `make test` must notice each.
test-guards:
	$(TEST) -tags $(TAGS),guards -count 1 -v ./internal/testing/guards

test-race:
	CGO_ENABLED=1 $(TEST) -race $(RACE_PACKAGES)

# The stories again, against `temporal server start-dev`, with those that need other programs.
test-start-dev:
	@for tool in temporal prometheus; do command -v $$tool >/dev/null || { echo "$$tool is not on the PATH: see CONTRIBUTING.md" >&2; exit 1; }; done
	TENURE_TEST_TEMPORAL="$$(command -v temporal)" $(TEST) -tags $(TAGS),temporalcli,prometheus -count 1 -run '$(STORIES)' ./internal/testing/stories

# The stories and the model's contract, on servers with PostgreSQL and Elasticsearch. The
# script starts and stops the two stores, unless TENURE_TEST_PRODUCTION names running ones.
test-production:
	.ci/production-server.sh run $(MAKE) --no-print-directory --keep-going --jobs 2 production-stories production-contract

# Without a package argument, go test shows which stories kept the embedded server. All share one server, which carries fewer at once.
production-stories: production-stores
	cd internal/testing/stories && $(TEST) -tags $(TAGS),production -count 1 -parallel 9 -run '$(STORIES)'

production-contract: production-stores
	$(TEST) -tags $(TAGS),contract -count 1 -run '^TestModelKeepsTheServersContract$$' ./workflows

production-stores:
	@test -n "$$TENURE_TEST_PRODUCTION" || { echo "use make test-production, or set TENURE_TEST_PRODUCTION: see CONTRIBUTING.md" >&2; exit 1; }

# Rolls out the TypeScript example, edits it, and rolls it back.
test-typescript:
	cd examples/typescript && npm ci --ignore-scripts --no-audit --no-fund
	$(TEST) -tags $(TAGS),typescript -count 1 -run '^TestTypeScript' ./internal/testing/stories

# The dashboard in a real browser. It needs chromium and chromedriver on the PATH.
test-browser:
	$(TEST) -tags $(TAGS),browser -count 1 -run '^TestBrowser' ./internal/testing/stories

# Real pods, on the cluster that KUBECONFIG names. `.ci/cluster.sh up` starts one.
test-cluster:
	@test -n "$$KUBECONFIG" || { echo "set KUBECONFIG to a cluster that tests may use: see CONTRIBUTING.md" >&2; exit 1; }
	$(TEST) -tags $(TAGS),cluster -count 1 -parallel 6 -run '^TestCluster' ./activities/provider/kubernetes ./internal/testing/stories

# Each of these ends with a table of figures and targets. Run them on a quiet machine.
bench:
	$(TEST) -tags $(TAGS),benchmark -count 1 -timeout 2h -p 1 -v -run '^TestBench.*($(BENCH))' ./internal/testing/stories ./workflows

bench-cluster:
	@test -n "$$KUBECONFIG" || { echo "set KUBECONFIG to a cluster that tests may use: see CONTRIBUTING.md" >&2; exit 1; }
	$(TEST) -tags $(TAGS),benchmark,cluster -count 1 -v -run '^TestBenchCluster' ./internal/testing/stories

# A finding is saved under the package's testdata/fuzz, where `make test` runs it too.
# FuzzImport runs without coverage, for which all of client-go would be compiled again.
FUZZ = $(TEST) -timeout 0 -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 20x -fuzz
fuzz:
	$(FUZZ) FuzzSpec ./api
	$(FUZZ) FuzzArguments ./api
	$(FUZZ) FuzzTextStaysOneString ./internal/visibility
	$(FUZZ) FuzzConditionOnlyNarrows ./internal/visibility
	$(TEST) -c -o bin/fuzz/twc.test ./internal/twc
	cd internal/twc && ../../bin/fuzz/twc.test -test.run '^$$' -test.fuzztime $(FUZZTIME) -test.fuzzminimizetime 20x -test.fuzz FuzzImport -test.fuzzcachedir ../../bin/fuzz/cache

# Random commands and faults on real processes, under an observer. The test bounds its own time.
chaos:
	$(TEST) -tags $(TAGS),chaos -count 1 -timeout 0 -parallel 1 -v -run '^TestChaos$$' ./internal/testing/stories -chaos.duration $(DURATION) -chaos.seed $(SEED)

# How soon each kind of bad build loses its traffic, and how good ones fare in bad weather.
bench-rollback:
	$(TEST) -tags $(TAGS),benchmark -count 1 -timeout 2h -parallel $(AT_ONCE) -v -run '^TestMeasure(Bad|Good)Builds$$/$(BENCH)' ./internal/testing/stories

# Each row has a Temporal server of its own, and two cores carry fewer of these.
bench-rollback-production:
	.ci/production-server.sh run $(MAKE) --no-print-directory bench-rollback AT_ONCE=4

# How often one of two equal builds is withdrawn, in seeded simulations.
bench-false-alarms:
	$(TEST) -count 1 -timeout 1h -v -run '^TestEqualBuilds' ./internal/survey -equal.rollouts 2000

# Records what a release stores and offers, for the tests of later ones: see docs/upgrades.md.
fixtures:
	GO=$(GO) TAGS=$(TAGS) RELEASE=$(RELEASE) REPLACE=$(REPLACE) internal/testing/releases/record.sh

# Writes the schema, docs/spec.md and docs/cli.md from the code. `make test` fails while one is stale.
docs:
	$(GO) generate ./api
	TENURE_WRITE_DOCS=1 $(TEST) -count 1 -run '^TestGeneratedPageIsCurrent$$' ./api ./internal/cli

# golangci-lint caches findings with their full paths, and reads those files again to
# apply its exclusions. So each path to a checkout has a cache of its own.
lint: $(GOLANGCI_LINT) $(WORKFLOWCHECK)
	$(GO) vet ./...
	GOLANGCI_LINT_CACHE="$(TOOLS)/lint-cache/$$(pwd | cksum | cut -d' ' -f1)" $(GOLANGCI_LINT) run ./...
	$(WORKFLOWCHECK) -test=false ./workflows/... ./starter/... ./internal/demo/... ./examples/...

# Checks the configuration of releases and the GitHub workflows. It needs goreleaser and actionlint on the PATH.
lint-release:
	goreleaser check
	actionlint

# The archives of a release, in dist/, with nothing published. Each platform compiles the Temporal server anew.
dist:
	goreleaser release --snapshot --clean --timeout 90m

# Builds the container image, and pushes it to the repository that KO_DOCKER_REPO names.
image:
	VERSION=$(VERSION) ko build --bare --tags $(VERSION) ./cmd/tenure

$(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint:
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(TOOLS)/workflowcheck-$(WORKFLOWCHECK_VERSION)/workflowcheck:
	GOBIN=$(@D) $(GO) install go.temporal.io/sdk/contrib/tools/workflowcheck@$(WORKFLOWCHECK_VERSION)

clean:
	rm -rf bin dist examples/orders/worker
