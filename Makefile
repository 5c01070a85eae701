# The race detector needs cgo, which Go turns off where there is no C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# It runs where goroutines share state. The tests of these packages drive all the others too.
CONCURRENT := /(e2e|plugin|plugin/internal/load|watch|watch/.*|once|graph|live/.*|report/tree|run/.*|rollout)$$
# Every test in these packages needs a server, so make check need not link them.
SERVER_ONLY := /cmd/kubectl-rgd/(bench|conformance|e2e)$$
# The compiler, the tests, the plugin and the API servers trade memory for time.
TEST_GOGC ?= 600
# kustomize, which cli-runtime imports, can load Go plugins. We load none, and without that a link takes half the time.
TEST_TAGS := kustomize_disable_go_plugin_support
# One more package than there are cores runs at a time, as some tests mostly wait.
TEST_PACKAGES ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
# A test that needs a server always runs, as it reads TEST_RUN. The others run again when their code has changed.
GO_TEST = GOGC=$(TEST_GOGC) TEST_RUN=$$(date +%s) go test -tags=$(TEST_TAGS) -vet=off -p=$(TEST_PACKAGES) -parallel=4 -timeout=30m
FUZZTIME ?= 30s
STORMS ?= 1000
# Also: Converge, RoundTrips, ManyGraphs, Commands, ReadFleet, Delete, Health, Gate, Rollout, Scale, LargeFleet,
# RepairUnderLoad, Throttling, Soak, Churn, Delays, Growth, or . for all.
BENCH ?= ^BenchmarkFleet
RUNS ?= 1

.DEFAULT_GOAL := build
.PHONY: build check test test-install lint vulncheck fuzz bench demo sandbox picture dist generate clean help control-plane

build: ## Build bin/kubectl-rgd
	go build -o bin/ ./cmd/kubectl-rgd

# The tag noserver leaves out the files that import the whole plugin, which Go would compile again for each package under test.
check: ## Run the tests that need no server
	GOGC=$(TEST_GOGC) go test -tags=$(TEST_TAGS),noserver -vet=off -short $$(go list ./... | grep -vE '$(SERVER_ONLY)')

# The tests of watch mostly wait, so they start first, beside tests that keep the cores busy.
test: control-plane ## Run the tests, with the race detector
	$(if $(RACE),,@echo "The race detector is off.")
	$(GO_TEST) $$(go list ./... | grep -vE '$(CONCURRENT)'); first=$$?; \
		$(GO_TEST) $(RACE) $$(go list ./watch ./... | grep -E '$(CONCURRENT)') && exit $$first

test-install: control-plane ## Install a release with krew and with go install, and run it
	krew=$$(.ci/tool krew) && validator=$$(.ci/tool validate-krew-manifest) && \
		go test -tags=install -count=1 -timeout=60m ./krew -krew="$$krew" -validator="$$validator"

lint: ## Run gofmt, go vet, golangci-lint and actionlint
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change:" $$unformatted; exit 1; }
	go vet -tags=install ./...
	tool=$$(.ci/tool golangci-lint) && "$$tool" run ./...
	tool=$$(.ci/tool actionlint) && "$$tool" .github/workflows/*.yml && \
		sed -n '/^name: Plan$$/,/^```$$/p' docs/gitops.md | sed '$$d' | "$$tool" -stdin-filename docs/gitops.md -

vulncheck: ## Look for known vulnerabilities in the code that the binary calls
	tool=$$(.ci/tool govulncheck) && "$$tool" ./cmd/kubectl-rgd

fuzz: ## Run every fuzz target for FUZZTIME, and STORMS random histories
	@set -e; for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for target in $$(cat /dev/null $$(find "$$dir" -maxdepth 1 -name '*_test.go') | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p'); do \
			echo "$$target"; \
			go test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) "$$dir"; \
		done; \
	done
	go test -run='^TestAStorm' -count=1 -parallel=12 -timeout=0 ./cmd/kubectl-rgd/e2e -storm-seeds=$(STORMS)

bench: build ## Run the fleet benchmark RUNS times; with KRO_BIN or KRO_NEXT_BIN, beside kro
	go test -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=4h ./cmd/kubectl-rgd/bench -runs=$(RUNS)
	go test -run='^$$' -bench='$(BENCH)' -benchtime=1x ./cmd/kubectl-rgd

demo: build ## Show the plugin at work on a throwaway local cluster
	go build -o bin/ ./cmd/rgd-sandbox
	@bin/rgd-sandbox demo

sandbox: build ## Keep a throwaway local cluster up until Ctrl-C
	go build -o bin/ ./cmd/rgd-sandbox
	@bin/rgd-sandbox up

picture: build ## Record the demo as docs/demo.svg
	go build -o bin/ ./cmd/rgd-sandbox
	@bin/rgd-sandbox picture

dist: ## Write a release to dist/: VERSION=v0.1.0 [PLATFORMS=linux/amd64]
	go run ./krew -version='$(VERSION)' -platforms='$(PLATFORMS)' $(if $(REPOSITORY),-repository='$(REPOSITORY)')

generate: ## Refresh the generated files
	go generate ./...

clean: ## Remove bin/ and dist/
	rm -rf bin dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# Done ahead of the tests, so that a first build of Kubernetes does not count against their time limit.
control-plane:
	@go run $(RACE) ./cmd/rgd-sandbox install >/dev/null
