PYTHON ?= python3
BIN := .venv/bin
# Old releases use what their own dependencies have since deprecated.
LOWEST := -W ignore::DeprecationWarning
# Three keep two cores busy, since tests also wait for servers and the disk.
PARALLEL := --numprocesses 3 --dist worksteal
# Tests that can wait for the CPU.
UNHURRIED := tests/deploy/test_alerting.py tests/checks tests/diagnosis tests/writing
QUICK := -m "not slow" $(PARALLEL)
# The core: reading rows, comparing editions, and the main checks.
DAILY := $(addprefix tests/,common config editions geo measures test_docs.py) \
	$(addprefix tests/checks/test_,ask_once.py change.py change_in_feed.py good_data_passes.py limits.py validity.py)

.PHONY: demo test live-airflow beside-airflow quick bare lowest lint services debian pdal dbt
.PHONY: pipeline bench constraints compiled

demo: .venv/.runtime
	$(BIN)/spatial-health check examples/parcels.geojson --reference examples/parcels_published.geojson
	@echo
	$(BIN)/spatial-health check --config examples/spatial-health.toml; \
		code=$$?; echo; echo "exit code $$code"; test $$code -eq 99

test quick live-airflow beside-airflow: export OPENBLAS_NUM_THREADS = 1

test: services compiled
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(MAKE) --jobs 2 --output-sync live-airflow beside-airflow
	$(BIN)/pytest -m "not live_airflow" $(PARALLEL) $(addprefix --ignore ,$(UNHURRIED))
endif

# The tests that share one running Airflow must not be starved, but they leave a core half idle.
live-airflow:
	$(BIN)/pytest -m live_airflow

beside-airflow:
	nice -n 19 $(BIN)/pytest $(PARALLEL) $(UNHURRIED)

# Where Python is told to write no bytecode, each process that a test starts would compile it again.
compiled: .venv/.dev
	$(BIN)/python -m compileall -q spatial_health

quick: services compiled
	$(BIN)/pytest $(QUICK) $(or $(ARGS),$(DAILY))

# The tests' own tools bring pandas, which a user may not have.
bare: debian .venv/.dev
	scripts/install-lowest .venv/bare '' . pytest
	.venv/bare/bin/pytest $(LOWEST) --confcutdir tests/bare tests/bare $(ARGS)

# Airflow asks for newer libraries than the package does, so it has an environment of its own.
lowest: services
	scripts/install-lowest .venv/lowest delta,notify,pointcloud,raster,remote,spark,sql,tools .
	.venv/lowest/bin/pytest $(QUICK) $(LOWEST) --ignore tests/airflow --ignore tests/dags $(ARGS)
	scripts/install-lowest .venv/lowest-airflow pipelines,tools 'airflow|bigquery|pyflwdir'
	.venv/lowest-airflow/bin/pytest $(QUICK) $(LOWEST) tests/airflow tests/dags $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

services: debian pdal dbt

debian:
	scripts/install-services

pdal: debian .venv/.dev
	scripts/install-pdal

dbt: .venv/.dev
	scripts/install-dbt

pipeline: .venv/.dev
	scripts/run-pipeline $(DAG)

.venv/peers/.ready: benchmarks/peers.txt | $(BIN)/pip
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

bench: services .venv/peers/.ready
	$(PYTHON) -m venv .venv/bench
	.venv/bench/bin/pip install --quiet --constraint constraints.txt .
	$(BIN)/python -m benchmarks.speed $(ARGS)

constraints: .venv/.dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

# pip would compile on one core. Some packages ship files that do not compile, which pip ignores too.
.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	touch $@ .venv/.runtime
