.PHONY: benchmark-wire
benchmark-wire: $(INSTALLED) ## Measure power cuts, line noise, line rate, the verifier and the device library's size
	PYTHONPATH=tests $(PYTHON) benchmarks/wire.py $(BENCHMARK)
