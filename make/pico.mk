PICO_TOOLS := $(abspath build/pico)
PICO_SDK_PATH ?= $(PICO_TOOLS)/usr/src/pico-sdk
PICO_APT = apt-get -qq -o Dir::Etc::SourceList=$(PICO_TOOLS)/apt/sources.list -o Dir::Etc::SourceParts=/dev/null \
	-o Dir::State::Lists=$(PICO_TOOLS)/apt/lists -o Dir::Cache=$(PICO_TOOLS)/apt -o APT::Sandbox::User=$$(id -un)

.PHONY: check-pico
check-emulators: check-pico
fetch-emulators: $(PICO_SDK_PATH)/pico_sdk_init.cmake $(PICO_TOOLS)/node_modules/.package-lock.json

check-pico: $(INSTALLED) $(PICO_SDK_PATH)/pico_sdk_init.cmake $(PICO_TOOLS)/node_modules/.package-lock.json ## Check both Picos against the Pico SDK, and boot them on rp2040js and rp2350js
	PICO_SDK_PATH="$(PICO_SDK_PATH)" NODE_PATH=$(PICO_TOOLS)/node_modules \
		$(PYTHON) -m pytest $(wildcard tests/pico/check_*.py) $(or $(PYTEST),--numprocesses 2 --dist loadgroup)

# Debian has the SDK from its version 13, so this asks the system's own mirror for that. It installs nothing.
$(PICO_TOOLS)/usr/src/pico-sdk/pico_sdk_init.cmake:
	mkdir -p $(PICO_TOOLS)/apt/lists/partial
	@mirror=$$(apt-get indextargets --format '$$(REPO_URI)' 'Label: Debian' | head -n 1); \
	[ -n "$$mirror" ] || { echo "This is not Debian. Set PICO_SDK_PATH to a Pico SDK, with its TinyUSB."; exit 1; }; \
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $$mirror trixie main" >$(PICO_TOOLS)/apt/sources.list
	$(PICO_APT) -o Acquire::Languages=none update
	cd $(PICO_TOOLS)/apt && $(PICO_APT) download tinyusb-source pico-sdk-source
	dpkg -x $(PICO_TOOLS)/apt/tinyusb-source_*.deb $(PICO_TOOLS)
	dpkg -x $(PICO_TOOLS)/apt/pico-sdk-source_*.deb $(PICO_TOOLS)

$(PICO_TOOLS)/node_modules/.package-lock.json:
	npm install --prefix $(PICO_TOOLS) --ignore-scripts --no-audit --no-fund rp2040js@1.4.3 rp2350js@2.0.1 uf2@2.0.0
