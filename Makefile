PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest
TESTS ?= tests

# uv compiles nothing to bytecode. Python does so for the modules that are imported, and must be let keep the result.
unexport PYTHONDONTWRITEBYTECODE

# On Linux, PyPI's torch brings about 3 GB of CUDA. With no GPU, take the CPU build: from pip's own sources if they
# have it, or else from PyTorch's. If both fail, the install that follows takes PyPI's.
define install_cpu_torch
	-@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		torch="$$(grep '^torch==' $(2))+cpu"; \
		$(1)/pip install --quiet --no-deps $(3) "$$torch" 2>/dev/null || \
		$(1)/pip install --quiet --no-deps $(3) --retries 1 --index-url $(TORCH_CPU_INDEX) "$$torch"; \
	fi
endef
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

# An environment $(1), under the constraints $(2), with the extra $(3). uv takes a fraction of pip's time.
define install_for_tests
	test -x $(1)/bin/pip || $(PYTHON) -m venv $(1)
	$(call install_cpu_torch,$(1)/bin,$(2),--no-compile)
	$(1)/bin/pip install --quiet uv
	$(1)/bin/uv pip install --quiet --python $(1) -c $(2) -e ".[$(3)]"
	$(1)/bin/uv pip install --quiet --python $(1) --no-deps lifelines
	touch $@
endef

.PHONY: demo test test-oldest lint docs

demo: .venv/.runtime
	$(BIN)/viashap demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(PYTEST_FLAGS)

test-oldest: $(OLDEST)/.dev
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest --ignore tests/benchmarks $(PYTEST_FLAGS) $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes site/. It fails on a broken link, on a page that mkdocs.yml leaves out, and on a docstring that it cannot parse.
docs: .venv/.dev
	$(BIN)/mkdocs build --strict

.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt
	$(call install_for_tests,.venv,constraints.txt,dev)

# Each lower bound in pyproject.toml becomes a pin.
$(OLDEST)/.dev: pyproject.toml
	mkdir -p $(OLDEST)
	sed -n '/^dependencies/,/^dev =/p' $< | grep -o '"[^"]*>=[^"]*"' | sed 's/"//g; s/\[.*]//; s/>=/==/' >$(OLDEST)/pins.txt
	$(call install_for_tests,$(OLDEST),$(OLDEST)/pins.txt,test)
