# Every target does its own set-up. It needs only python3, pip and make.
PYTHON ?= python3
VENV := .venv
RUN := $(VENV)/bin/python -m
INSTALL := $(RUN) pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-slow lint benchmark clean

demo: $(VENV)/.base
	@mkdir -p demo
	$(RUN) pystan_models fit data/wells.csv "switch ~ (dist100 + arsenic) * educ4" \
	    --family bernoulli --prior "Intercept=normal(0, 2.5)" --prior "*=normal(0, 2.5)" --seed 1 \
	    --out demo/wells.nc --report demo/wells.html

test: $(VENV)/.dev
	$(RUN) pytest --numprocesses 2 --dist worksteal

test-slow: $(VENV)/.dev
	$(RUN) pytest --numprocesses 2 --dist worksteal -m slow

lint: $(VENV)/.dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

benchmark: $(VENV)/.benchmark
	$(RUN) benchmarks.run $(ARGS)

clean:
	rm -rf $(VENV) demo dist

$(VENV)/.python:
	$(PYTHON) scripts/bootstrap.py $(VENV)
	@touch $@

$(VENV)/.base: $(VENV)/.python pyproject.toml constraints.txt
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.benchmark: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --editable ".[$*]"
	@touch $@
