PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run install test lint bench parity clients

# Options go in ARGS: make run ARGS="--port 9000"
run: install
	$(BIN)/zenbat serve $(ARGS)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: install .tools/vllm/bin/vllm .tools/litellm/bin/litellm
	$(BIN)/python benchmarks/peers.py --vllm-rs .tools/vllm/lib/python3.14/site-packages/vllm/vllm-rs \
		--transformers .tools/vllm/bin/python --litellm .tools/litellm/bin/python --json .tools/peers.json $(ARGS)

parity: .venv/installed .tools/vllm/bin/vllm
	$(BIN)/python -m parity $(ARGS)

# Claude Code, Codex and LiteLLM's proxy, for the tests of the recipes.
clients: .tools/litellm/bin/litellm .tools/clients/node_modules/.bin/codex

.tools/clients/node_modules/.bin/codex:
	npm install --prefix .tools/clients @anthropic-ai/claude-code@2.1.359 @openai/codex@0.182.0

# vLLM and LiteLLM's proxy do not install on Python 3.15. uv fetches 3.14 if this machine has none.
.tools/vllm/bin/vllm: | $(BIN)/uv
	$(BIN)/uv venv --allow-existing --python 3.14 .tools/vllm
	$(BIN)/uv pip install --python .tools/vllm vllm==0.36.0

.tools/litellm/bin/litellm: | $(BIN)/uv
	$(BIN)/uv venv --allow-existing --python 3.14 .tools/litellm
	$(BIN)/uv pip install --python .tools/litellm 'litellm[proxy]==1.116.0' matplotlib

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed
