GO ?= go
BUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags "-s -w"
# Tests mostly wait for emulated boards, so more can run at once than there are cores.
TEST = $(GO) test -parallel 4
FUZZTIME ?= 20s
PYTHON ?= python3
HA = internal/testenv/homeassistant
HA_ENV = $(CURDIR)/bin/homeassistant-$(shell $(PYTHON) -c 'import sys; print(sys.implementation.cache_tag)')

LLAMA = $(CURDIR)/bin/llama
MODELS = $(LLAMA)/SmolLM2-135M-Instruct.gguf $(LLAMA)/all-MiniLM-L6-v2.gguf

.PHONY: help build demo test sweep homeassistant realmodel eval lint cross fuzz bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/edgeclaw
	$(BUILD) -o bin/edgeclaw ./cmd/edgeclaw

demo: build ## Show the main job with no hardware; ARGS=--keep stays up
	@bin/edgeclaw demo $(ARGS)

test: ## Run the tests, and name those that this host had to skip
	@skips=$$(mktemp); EDGECLAW_TEST_SKIPS=$$skips $(TEST) -count=1 $(TESTFLAGS) ./...; status=$$?; \
	if [ -s $$skips ]; then echo; echo "Skipped:"; sort -u $$skips; fi; \
	if grep -q "apt install" $$skips; then echo; echo "This installs all that the tests use:"; \
		echo "  sudo apt install --no-install-recommends" $$(cat .ci/packages); fi; \
	rm -f $$skips; exit $$status

sweep: ## Run the long sweeps, such as trouble at every step of a flash, in full
	EDGECLAW_TEST_SWEEP=1 $(TEST) -count=1 -timeout 60m -run 'Sweep|Nois' $(TESTFLAGS) ./...

homeassistant: ## Install Home Assistant in bin/ and test against it; PYTHON is 3.11, 3.13 or 3.14
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info[1] in (11, 13, 14) else "set PYTHON to a Python 3.11, 3.13 or 3.14")'
	test -x $(HA_ENV)/bin/uv || { $(PYTHON) -m venv $(HA_ENV) && $(HA_ENV)/bin/pip install -q uv; }
	$(HA_ENV)/bin/uv pip install -q -p $(HA_ENV)/bin/python -r $(HA)/requirements.txt
	EDGECLAW_TEST_HOMEASSISTANT=$(HA_ENV)/bin/python $(TEST) -count=1 -v -run RealHomeAssistant $(TESTFLAGS) ./cmd/edgeclaw

realmodel: $(MODELS) ## Fetch two tiny models into bin/ and test against llama.cpp's llama-server
	EDGECLAW_TEST_MODELS=$(LLAMA) $(TEST) -count=1 -p 1 -timeout 30m -v -run RealModel $(TESTFLAGS) ./...

eval: ## Put hardware tasks to the model MODEL at URL, and score it; ARGS=-h has more
	@$(GO) run ./internal/eval -url "$(URL)" $(if $(MODEL),-name "$(MODEL)") $(ARGS)

$(LLAMA)/%.gguf: | $(LLAMA)/bin/hf
	$(LLAMA)/bin/python internal/testenv/llama/convert.py $(if $(filter Smol%,$*),HuggingFaceTB,sentence-transformers)/$* $@

$(LLAMA)/bin/hf:
	$(PYTHON) -m venv $(LLAMA) && $(LLAMA)/bin/pip install -q gguf==0.19.0 huggingface_hub==2.8.0 openai==3.76.1 anthropic==2.25.0

lint: ## Run golangci-lint and go vet
	golangci-lint run ./...
	$(GO) vet ./...
	$(GO) mod tidy -diff

cross: ## Build for every Raspberry Pi: bin/edgeclaw-armv6 and bin/edgeclaw-arm64
	GOOS=linux GOARCH=arm GOARM=6 $(BUILD) -o bin/edgeclaw-armv6 ./cmd/edgeclaw
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/edgeclaw-arm64 ./cmd/edgeclaw

fuzz: ## Run each fuzz target for FUZZTIME
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ target; do \
		echo "$$target"; $(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit; \
	done

bench: ## Run the benchmarks
	$(GO) test -run '^$$' -bench . -benchmem -p 1 ./...
