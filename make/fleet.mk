.PHONY: fleet-demo fleet-starter benchmark-fleet

fleet-demo: $(INSTALLED) ## Sign and deliver policies to three sleeping, emulated boards; needs mosquitto
	$(PYTHON) -m examples.fleet_demo

fleet-starter: $(INSTALLED) ## Train the policy that a fleet's new devices start from
	$(PYTHON) -m rl2mcu.fleet.learning.starter

benchmark-fleet: $(INSTALLED) ## Measure a fleet's cost on office data, and its speed at scale
	PYTHONPATH=tests $(PYTHON) benchmarks/fleet.py $(BENCHMARK)
