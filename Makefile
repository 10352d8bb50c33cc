PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
IMAGE ?= descheduler-host
BUILDER ?= $(firstword $(foreach name,buildah podman docker,$(shell command -v $(name))))
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

.PHONY: demo image test test-image test-newest e2e lint faults benchmark schemas lock compiled

demo: $(BIN)/descheduler-host
	@$(BIN)/descheduler-host demo

image:
	$(or $(BUILDER),$(error install buildah, podman or docker)) build -f deploy/Dockerfile \
		-t $(IMAGE) $(if $(BASE),--build-arg BASE=$(BASE)) .

test: compiled
	$(BIN)/python -m tests.support.binaries
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

test-image: $(VENV)/installed
	$(BIN)/pytest -s tests/deploy/check_image.py

test-newest: $(VENV)/installed
	$(BIN)/python -m tests.support.binaries python
	$(MAKE) test VENV=.venv-newest PYTHON=.tools/python/bin/python ARGS="-m 'not cluster' $(ARGS)"

e2e: $(VENV)/installed
	$(BIN)/python -m tests.support.binaries
	$(BIN)/python -m tests.e2e $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

faults: compiled
	$(BIN)/python -m tests.system.faults.long_run $(ARGS)
	$(BIN)/python -m tests.system.faults.every_step
	$(BIN)/python -m tests.system.faults.killed_drains
	$(BIN)/python -m tests.system.interference.long_run

benchmark: compiled
	$(BIN)/python -m benchmarks $(ARGS)

# These start many processes, and Python may have been told not to cache byte code by itself.
compiled: $(VENV)/installed
	@$(BIN)/python -m compileall -q -x templates host webhook_sdk

schemas: $(VENV)/installed
	$(BIN)/python -m tools.schemas

lock:
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements.lock
	$(LOCK) pyproject.toml --extra cel --extra tracing --constraint requirements.lock -o deploy/requirements.lock
	$(LOCK) webhook_sdk/pyproject.toml --constraint requirements.lock -o webhook_sdk/templates/python/requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=/path/to/python3")'
	$(PYTHON) -m venv $(VENV)

# Just what `pip install .` gives a user.
$(BIN)/descheduler-host: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .

$(VENV)/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --require-hashes -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
