SYSTEM_PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV ?= .venv
PYTHON := $(VENV)/bin/python
RL2MCU := $(VENV)/bin/rl2mcu
INSTALLED := $(VENV)/.installed
TORCH_VENV := .venv-torch

.DEFAULT_GOAL := help
.PHONY: help install install-torch lock lint test test-slow check-install demo

help: ## List these targets
	@grep -hE '^[^:=	]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /	/' | expand -t 26

install: $(INSTALLED) ## Set up .venv, with every extra

$(INSTALLED): requirements.txt pyproject.toml
	$(SYSTEM_PYTHON) -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps -r requirements.txt -e .
	touch $@

install-torch: $(if $(RL2MCU_TORCH_VENV),,$(TORCH_VENV)/.installed) ## Set up PyTorch for the tests, unless RL2MCU_TORCH_VENV names it

$(TORCH_VENV)/.installed: tests/requirements-torch.txt
	$(SYSTEM_PYTHON) -m venv $(TORCH_VENV)
	$(TORCH_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@

lock: $(INSTALLED) ## Pin in requirements.txt what pyproject.toml asks for
	$(PYTHON) -m uv pip compile --quiet --all-extras --no-header --no-annotate -o requirements.txt pyproject.toml

lint: $(INSTALLED) ## Run ruff, mypy and import-linter
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

test: $(INSTALLED) ## Run the tests; PYTEST=... adds arguments
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m "not slow" $(PYTEST)

test-slow: $(INSTALLED) ## Run the rest: the manual's commands, Ray, MQTT, a fleet's trainers, and zig on every CPU
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4 -m slow $(PYTEST)

check-install: $(INSTALLED) ## Install a wheel elsewhere and deploy with it; CHECK=--help lists options
	$(PYTHON) make/check_install.py $(CHECK)

demo: $(INSTALLED) ## Train CartPole, and play it on an emulated micro:bit
	$(RL2MCU) train models/cartpole_dqn.toml --out build/demo/training
	$(RL2MCU) deploy build/demo/training/policy --board microbit-v2 --env CartPole-v1 --out build/demo/bundle

include $(wildcard make/*.mk)
