.PHONY: check-emulators fetch-emulators

# Each emulator's own .mk file adds its target as a prerequisite.
check-emulators: ## Run the firmware on other people's emulators, which are too slow for `make test`

fetch-emulators: ## Only download what that needs
