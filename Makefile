# Needs python3 (3.11 or newer) and make. Everything is installed into .venv.
PYTHON ?= python3
TORCH ?= torch
OUT ?= results
export NMF_DATA_DIR ?= datasets

BIN := .venv/bin
INSTALLED := .venv/installed
LOWEST := .venv/lowest
PYTEST := pytest -q -n auto --maxprocesses 8 --dist worksteal

# The report has a section for each experiment, in the order in which they run.
ifdef QUICK
EXPERIMENTS := gsdnmf-fast disguises clustering yale digits
REPRODUCED := $(OUT)/quick
REPEATS := --repeats 2
else
EXPERIMENTS := gsdnmf-paper gsdnmf-fast gsdnmf-ablation $(if $(FULL),full/tuned) lighting local-features labels depth \
	occlusion occlusion-encoders disguises network corrupted-faces comparators clustering subsets semi-supervised \
	recovery actions activities actions-composed actions-ablation \
	yale digits digits-occlusion corrupted-table views
REPRODUCED := $(OUT)/reproduce
endif

# Runs every experiment in $(1) into the folder $(2), also after one has failed.
run_all = failed=0; for file in $(1); do echo "== $$file"; \
	$(BIN)/nmf run $$file --out $(2) --skip-unavailable $(3) || { failed=$$?; [ $$failed -lt 128 ] || exit $$failed; }; done

.PHONY: demo test test-slow test-lowest lint deep reproduce accept bench results-page docs

demo: $(INSTALLED)
	$(BIN)/nmf fit --method dsnmf -o $(OUT)/demo/dsnmf.npz --plot $(OUT)/demo/dsnmf.png
	$(BIN)/nmf eval --repeats 20 --out $(OUT)/demo
	$(BIN)/nmf report $(OUT)/demo

# TESTS narrows any of the three targets below to some files or folders.
test: $(INSTALLED)
	NMF_OFFLINE=1 $(BIN)/$(PYTEST) -m 'not slow' $(TESTS)

test-slow: $(INSTALLED)
	NMF_OFFLINE=1 $(BIN)/$(PYTEST) -m slow $(TESTS)

# The tests, quick and slow, under the lowest version of each dependency that pyproject.toml allows.
test-lowest: $(LOWEST)/installed
	NMF_OFFLINE=1 $(LOWEST)/bin/$(PYTEST) $(TESTS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

deep: $(INSTALLED)
	$(BIN)/pip install -q '$(TORCH)' -e '.[deep]'
	$(BIN)/python -c 'from nmfcli.features.network import DEFAULT_NETWORK, locate; locate(DEFAULT_NETWORK)'

reproduce: $(INSTALLED)
	@$(call run_all,$(EXPERIMENTS:%=experiments/%.yaml),$(REPRODUCED),$(REPEATS)); \
	$(BIN)/nmf report $(REPRODUCED) --format all > /dev/null && exit $$failed

accept: $(INSTALLED)
	@$(call run_all,$(sort $(wildcard experiments/accept/*.yaml)),$(OUT)/accept,--check); \
	$(BIN)/python -m benchmarks.truth && exit $$failed

# A peer that can't be installed is left out. nmf-torch, torchnmf and BENCH=gpu need PyTorch, and RcppML needs R.
bench: $(INSTALLED)
	-for peer in pyplanc nmf-rs nmf-torch torchnmf; do $(BIN)/pip install -q --no-deps $$peer; done
	-$(if $(filter answers,$(or $(BENCH),answers)),$(MAKE) .venv/peers/installed)
	$(BIN)/python -m benchmarks $(BENCH) --out $(OUT)/bench

# The tools for signatures and single cells bring many dependencies, so they get an environment of their own.
.venv/peers/installed:
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install -q '$(TORCH)' SigProfilerAssignment SigProfilerExtractor cnmf
	touch $@

# The tables and figures of docs/results.md, from what `make reproduce` left.
results-page: $(INSTALLED)
	$(BIN)/python -m tests.docs.results $(REPRODUCED)

# The generated reference, and the tutorials' output and pictures.
docs: $(INSTALLED)
	$(BIN)/python -m tests.docs.test_reference
	$(BIN)/python -m tests.docs.test_tutorials

$(INSTALLED): pyproject.toml setup.py nmfcli/solvers/_sweep.c
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[video,h5ad,dev,lint]'
	touch $@

# LOWEST_TORCH can name another PyTorch than the lowest, whose Linux build brings gigabytes of CUDA.
# A newer PyTorch needs a newer setuptools, so that is then left free too.
$(LOWEST)/installed: $(INSTALLED)
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/$(if $(LOWEST_TORCH),; /^torch=/d; /^setuptools=/d)' > $(LOWEST)/versions.txt
	$(LOWEST)/bin/pip install -q -c $(LOWEST)/versions.txt $(LOWEST_TORCH) -e '.[video,h5ad,deep,dev]'
	touch $@
