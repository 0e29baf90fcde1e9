PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest
TESTS ?= tests

# On Linux, PyPI's torch brings about 3 GB of CUDA. With no GPU, take the CPU build: from pip's own sources if they
# have it, or else from PyTorch's. If both fail, the install that follows takes PyPI's.
define install_cpu_torch
	-@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		torch="$$(grep '^torch==' $(2))+cpu"; \
		$(1)/pip install --quiet --no-deps "$$torch" 2>/dev/null || \
		$(1)/pip install --quiet --no-deps --retries 1 --index-url $(TORCH_CPU_INDEX) "$$torch"; \
	fi
endef
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: demo test test-oldest lint

demo: .venv/.runtime
	$(BIN)/viashap demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(PYTEST_FLAGS)

test-oldest: $(OLDEST)/.dev
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest --ignore tests/benchmarks $(PYTEST_FLAGS) $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(call install_cpu_torch,$(BIN),constraints.txt)
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	$(BIN)/pip install --quiet --no-deps lifelines
	touch $@

# Each lower bound in pyproject.toml becomes a pin. uv resolves them at once, where pip searches for many minutes.
$(OLDEST)/.dev: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	sed -n '/^dependencies/,/^dev =/p' $< | grep -o '"[^"]*>=[^"]*"' | sed 's/"//g; s/\[.*]//; s/>=/==/' >$(OLDEST)/pins.txt
	$(call install_cpu_torch,$(OLDEST)/bin,$(OLDEST)/pins.txt)
	$(OLDEST)/bin/pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) -c $(OLDEST)/pins.txt -e ".[test]"
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --no-deps lifelines
	touch $@
