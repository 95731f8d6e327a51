PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run install test lint bench parity

# Options go in ARGS: make run ARGS="--port 9000"
run: install
	$(BIN)/zenbat serve $(ARGS)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: install .bench/installed
	$(BIN)/python benchmarks/peers.py --vllm-rs .bench/vllm/vllm-rs --json .bench/peers.json \
		--transformers .bench/transformers/bin/python --litellm .bench/litellm/bin/python $(ARGS)

parity: .venv/installed .tools/vllm/bin/vllm
	$(BIN)/python -m parity $(ARGS)

# One of vLLM's dependencies has no build for Python 3.15. uv fetches 3.14 if this machine has none.
.tools/vllm/bin/vllm: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --allow-existing --python 3.14 .tools/vllm
	$(BIN)/uv pip install --python .tools/vllm vllm==0.36.0

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

# Each peer has an environment of its own, since they require tokenizers below 1.
.bench/installed: | $(BIN)/pip
	$(PYTHON) -m venv .bench/transformers
	.bench/transformers/bin/pip install --quiet transformers==5.27.1 jinja2 matplotlib
	$(PYTHON) -m venv .bench/litellm
	.bench/litellm/bin/pip install --quiet 'litellm[proxy]==1.108.22'
	$(BIN)/pip download --quiet --no-deps --dest .bench vllm==0.36.0
	$(BIN)/python -c "import glob, zipfile; zipfile.ZipFile(glob.glob('.bench/vllm-*.whl')[0]).extract('vllm/vllm-rs', '.bench')"
	chmod +x .bench/vllm/vllm-rs
	rm .bench/vllm-*.whl
	touch $@
