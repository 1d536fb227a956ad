RENODE_HOME ?= build/renode
OWN_RENODE := $(if $(shell command -v renode),,$(RENODE_HOME)/bin/renode)

.PHONY: renode

check-emulators: renode
fetch-emulators: $(OWN_RENODE)

renode: $(INSTALLED) $(OWN_RENODE) ## Bench the STM32 and nRF52 boards on Renode; micromamba installs it if it is not on PATH
	PYTHONPATH=tests $(if $(OWN_RENODE),micromamba run --prefix $(abspath $(RENODE_HOME))) $(PYTHON) make/renode.py $(RENODE_BOARDS)

$(RENODE_HOME)/bin/renode:
	micromamba create --quiet --yes --prefix $(abspath $(RENODE_HOME)) --channel conda-forge renode-cli=1.16.1
