PYTHON ?= python3
DATA ?= data/flowers
BIN := .venv/bin
# With psutil installed, `auto` counts the cores of the host, and not those of a container.
CORES := $(shell env -u OMP_NUM_THREADS nproc 2>/dev/null || echo auto)
PYTEST := $(BIN)/python -m pytest -n $(CORES) --maxprocesses 8 --dist worksteal

# Where this is set, as in many containers, each process of a test compiles all of torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow gpu gpu-bundle gpu-campaign check docs

demo: .venv/installed
	$(BIN)/python main.py --cfg cfg/demo.yml

test: .venv/installed-dev
	$(PYTEST) -m 'not slow'

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

gpu: .venv/installed-dev
	$(BIN)/python -m pytest -n 4 tests/gpu
	$(BIN)/python -m benchmarks.gpu

gpu-bundle: .venv/installed
	$(BIN)/python -m benchmarks.campaign.bundle "$(DATA)" $(FLAGS)

# On a machine that is offline, so with the Python and the PyTorch that it has.
gpu-campaign:
	$(PYTHON) -m benchmarks.campaign.run $(FLAGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/make_config_reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

# visdom builds only with an older setuptools.
.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install 'setuptools<81' wheel
	$(BIN)/python -m pip install --no-build-isolation --no-deps visdom
	$(BIN)/python -m pip install --no-compile -e '.[dev]'
	touch $@ .venv/installed
