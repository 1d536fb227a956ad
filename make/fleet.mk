.PHONY: fleet-demo fleet-starter benchmark-fleet

fleet-demo: $(INSTALLED) ## Train three sensors on simulated logs, and stream to three emulated boards
	$(PYTHON) examples/fleet_demo.py

fleet-starter: $(INSTALLED) ## Train the policy that a fleet's new devices start from
	$(PYTHON) -m rl2mcu.fleet.learning.starter

benchmark-fleet: $(INSTALLED) ## Measure a fleet's cost on office data, and its speed at scale
	PYTHONPATH=tests:. $(PYTHON) benchmarks/fleet.py $(BENCHMARK)
