GO ?= go
BUILD = GO="$(GO)" TAGS="$(TAGS)" packaging/build.sh
# Tests mostly wait for emulated boards, so more can run at once than there are cores.
TEST = $(GO) test -parallel 4
FUZZTIME ?= 20s
PYTHON ?= python3
HA = internal/testenv/homeassistant
HA_ENV = $(CURDIR)/bin/homeassistant-$(shell $(PYTHON) -c 'import sys; print(sys.implementation.cache_tag)')

WEIGHED = $(CURDIR)/bin/footprint

FUZZED = $(shell grep -rl --include='*_test.go' '^func Fuzz' . | xargs -n 1 dirname | sort -u)
PARSERS = ./boards/... ./internal/svd ./peripherals/internal/symbols ./internal/config ./internal/tomlfile ./internal/plaintext ./tools/pdf/... ./tools/media/internal/...

LLAMA = $(CURDIR)/bin/llama
MODELS = $(LLAMA)/SmolLM2-135M-Instruct.gguf $(LLAMA)/all-MiniLM-L6-v2.gguf $(LLAMA)/whisper-tiny.bin $(LLAMA)/en_US-ljspeech-medium.onnx

.PHONY: help build demo test test32 sweep hardware-test homeassistant sdk realmodel eval docs lint cross dist disttest fuzz weighed footprint bench bench-go bench-fleet bench-scale

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/edgeclaw; TAGS=slim leaves out the browser, WASM, MCP and the built-in broker
	$(BUILD) -o bin/edgeclaw ./cmd/edgeclaw

demo: build ## Show the main job with no hardware; ARGS=--keep stays up
	@bin/edgeclaw demo $(ARGS)

test: ## Run the tests, and name those that this host had to skip
	@skips=$$(mktemp); EDGECLAW_TEST_SKIPS=$$skips $(TEST) -count=1 $(TESTFLAGS) ./...; status=$$?; \
	if [ -s $$skips ]; then echo; echo "Skipped:"; sort -u $$skips; fi; \
	if grep -q "apt install" $$skips; then echo; echo "This installs all that the tests use:"; \
		echo "  sudo apt install --no-install-recommends" $$(cat .ci/packages); fi; \
	rm -f $$skips; exit $$status

test32: ## Test on 32 bits: the store as ARMv6 under qemu-user, the parsers and each fuzz target's seeds as x86
	CGO_ENABLED=0 GOARCH=arm GOARM=6 $(TEST) -trimpath -exec qemu-arm-static ./internal/store
	CGO_ENABLED=0 GOARCH=386 $(TEST) -trimpath $(PARSERS)
	CGO_ENABLED=0 GOARCH=386 $(TEST) -trimpath -run '^Fuzz' $(FUZZED)

sweep: ## Run the long sweeps, such as trouble at every step of a flash, in full
	EDGECLAW_TEST_SWEEP=1 $(TEST) -count=1 -timeout 60m -run 'Sweep|Nois' $(TESTFLAGS) ./...

# Only the command line counts: a PORT or YES in the environment is about something else.
given = $(if $(filter command line,$(origin $1)),$($1))
hardware-test: $(if $(call given,EDGECLAW),,build) ## Overwrite a real board with the board suite, and restore it; BOARD, PORT and GDB name it
	@$(GO) run ./internal/hardwaretest -edgeclaw "$(or $(call given,EDGECLAW),bin/edgeclaw)" -in bin $(if $(filter 1,$(call given,YES)),-yes) -- \
		$(call given,BOARD) $(if $(call given,PORT),"$(PORT)") $(if $(call given,GDB),--gdb "$(GDB)") $(call given,ARGS)

homeassistant: ## Install Home Assistant in bin/ and test against it; PYTHON is 3.11, 3.13 or 3.14
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info[1] in (11, 13, 14) else "set PYTHON to a Python 3.11, 3.13 or 3.14")'
	test -x $(HA_ENV)/bin/uv || { $(PYTHON) -m venv $(HA_ENV) && $(HA_ENV)/bin/pip install -q uv; }
	$(HA_ENV)/bin/uv pip install -q -p $(HA_ENV)/bin/python -r $(HA)/requirements.txt
	EDGECLAW_TEST_HOMEASSISTANT=$(HA_ENV)/bin/python $(TEST) -count=1 -v -run RealHomeAssistant $(TESTFLAGS) ./cmd/edgeclaw

sdk: ## Install the official MCP and A2A SDKs in bin/ and test against them
	test -x bin/sdk/bin/pip || $(PYTHON) -m venv bin/sdk
	bin/sdk/bin/pip install -q mcp==2.4.1 'a2a-sdk[http-server]==1.4.1' uvicorn
	EDGECLAW_TEST_SDK=$(CURDIR)/bin/sdk/bin/python $(TEST) -count=1 -v -run RealSDK $(TESTFLAGS) ./...

realmodel: $(MODELS) ## Fetch tiny models into bin/ and test against llama.cpp, whisper.cpp and piper
	PATH="$$PATH:$(LLAMA)/bin" EDGECLAW_TEST_MODELS=$(LLAMA) $(TEST) -count=1 -p 1 -timeout 30m -v -run RealModel $(TESTFLAGS) ./...

eval: ## Put hardware tasks to the model MODEL at URL, and score it; ARGS=-h has more
	@$(GO) run ./internal/eval -url "$(URL)" $(if $(MODEL),-name "$(MODEL)") $(ARGS)

$(LLAMA)/%.gguf: | $(LLAMA)/bin/hf
	$(LLAMA)/bin/python internal/testenv/llama/convert.py $(if $(filter Smol%,$*),HuggingFaceTB,sentence-transformers)/$* $@

$(LLAMA)/whisper-%.bin: | $(LLAMA)/bin/hf
	$(LLAMA)/bin/python internal/testenv/whisper/convert.py openai/whisper-$* $@.f16
	whisper-quantize $@.f16 $@ q8_0 >/dev/null && rm $@.f16

$(LLAMA)/en_US-%-medium.onnx: | $(LLAMA)/bin/hf
	$(LLAMA)/bin/hf download rhasspy/piper-voices en/en_US/$*/medium/$(@F).json en/en_US/$*/medium/$(@F) --local-dir $(LLAMA)
	mv $(LLAMA)/en/en_US/$*/medium/* $(LLAMA)

$(LLAMA)/bin/hf:
	$(PYTHON) -m venv $(LLAMA) && $(LLAMA)/bin/pip install -q gguf==0.19.0 huggingface_hub==2.8.0 openai==3.76.1 anthropic==2.25.0 piper-tts==1.8.0

docs: ## Write docs/tools.md, and add what is new to the list of promises
	$(GO) test ./cmd/edgeclaw -run 'ToolReferenceIsCurrent|WasPromised' -update

lint: ## Run golangci-lint and go vet
	golangci-lint run ./...
	$(GO) vet ./...
	golangci-lint run --build-tags slim ./cmd/edgeclaw ./internal/app
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) vet -trimpath ./cmd/edgeclaw
	$(GO) mod tidy -diff

cross: ## Build for every Raspberry Pi: bin/edgeclaw-armv6 and bin/edgeclaw-arm64
	GOOS=linux GOARCH=arm GOARM=6 $(BUILD) -o bin/edgeclaw-armv6 ./cmd/edgeclaw
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/edgeclaw-arm64 ./cmd/edgeclaw

dist: ## Build binaries, Debian packages and SHA256SUMS in dist/; ARCHES=amd64 builds just one
	@GO="$(GO)" packaging/dist.sh dist $(ARCHES)

disttest: dist ## Test dist/ under qemu-user, and as root in a throwaway Debian with systemd
	CGO_ENABLED=0 EDGECLAW_TEST_DIST="$(CURDIR)/dist" $(TEST) -count=1 -timeout 60m -v $(TESTFLAGS) ./packaging

fuzz: ## Run each fuzz target for FUZZTIME
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ target; do \
		echo "$$target"; $(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit; \
	done

weighed:
	GO="$(GO)" TAGS= packaging/build.sh -o $(WEIGHED)/edgeclaw ./cmd/edgeclaw
	GO="$(GO)" TAGS=slim packaging/build.sh -o $(WEIGHED)/edgeclaw-slim ./cmd/edgeclaw
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags "-s -w" -o $(WEIGHED)/floor ./internal/footprint/floor

footprint: weighed ## Hold both builds to their budgets, and check what the slim one says
	EDGECLAW_TEST_BINARIES=$(WEIGHED) $(TEST) -count=1 -v ./internal/footprint

bench: weighed ## Print the table of docs/performance.md; PEER is a PicoClaw binary to measure too
	EDGECLAW_TEST_BINARIES=$(WEIGHED) EDGECLAW_TEST_PEER="$(abspath $(PEER))" \
		$(GO) test -run '^$$' -bench Footprint -benchtime 1x -timeout 30m $(TESTFLAGS) ./internal/footprint

bench-go: ## Run the packages' own benchmarks
	$(GO) test -run '^$$' -bench . -benchmem -p 1 $$($(GO) list ./... | grep -v 'bench$$')

bench-fleet: ## Roll an image out to DEVICES daemons through NATS, and measure both brokers
	EDGECLAW_TEST_DEVICES=$(or $(DEVICES),200) $(GO) test -run '^$$' -bench Fleet -benchtime 1x -timeout 60m -v ./internal/testenv/fleetbench

bench-scale: ## Measure the daemon at ten times the usual size, and in a 64 MB cgroup; ROWS=regexp picks some
	cd internal/testenv/scalebench && $(GO) test -run '^$$' -bench Scale -benchtime 1x -timeout 60m -v -rows '$(ROWS)'
