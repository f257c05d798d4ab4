# Every target does its own set-up, in .venv. `make help` lists them.

PYTHON ?= python$(file < .python-version)
VENV ?= .venv
WORKERS ?= 1
# Enough that the test patients include the 11 deaths that an interval needs.
PATIENTS ?= 4000

# spark-submit and horovodrun look for their Python on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin

ifdef INPUT
OUTPUT ?= out/$(shell basename "$(INPUT)")
else
OUTPUT ?= out/demo
CONFIG ?= conf/demo.yaml
SYNTHETIC := out/synthetic-$(PATIENTS)
endif

.PHONY: help demo lint test test-slow test-deploy test-install benchmark-tools setup setup-horovod
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 22

demo: $(if $(filter 1,$(WORKERS)),setup,setup-horovod) $(SYNTHETIC) ## the whole pipeline; takes INPUT, SOURCE, OUTPUT, CONFIG, WORKERS, GEM
	$(BIN)/medcon run --input "$(or $(INPUT),$(SYNTHETIC))" --output "$(OUTPUT)" \
		--set train.workers=$(WORKERS) $(if $(SOURCE),--source $(SOURCE)) $(if $(CONFIG),--config "$(CONFIG)")
	@echo 'Report: $(OUTPUT)/report.html'
	@echo 'MLflow: $(BIN)/medcon ui --output "$(OUTPUT)"'

lint: $(VENV)/.test ## format, style, types and the direction of imports
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: setup-horovod lint ## lint, then the tests to run before every commit
	$(BIN)/pytest -m "not slow and not deploy"

test-slow: setup-horovod $(VENV)/.test ## several workers, faults, the notebooks, the docs' commands
	$(BIN)/pytest -m "slow and not deploy"

test-deploy: setup-horovod $(VENV)/.test .venv-airflow/.installed ## a Spark cluster, S3 and Airflow
	$(BIN)/pytest -m deploy

test-install: $(VENV)/.test ## install from a wheel and from git into a new venv (7 GB), and run
	tests/install.sh

benchmark-tools: setup-horovod $(VENV)/.benchmarks ## the peers that benchmarks/ compares with

setup: check $(VENV)/.installed ## only the set-up: packages, jars and Spark's settings
	$(BIN)/medcon setup $(if $(GEM),--procedure-gem "$(GEM)")

setup-horovod: check-horovod $(VENV)/.installed ## the same, and Horovod (built once, in 5 minutes)
	$(BIN)/medcon setup --horovod $(if $(GEM),--procedure-gem "$(GEM)")

# Before the long install, so that a missing program is named at once.
.PHONY: check check-horovod
check check-horovod:
	@$(PYTHON) -c 'import sys; sys.exit("medcon needs Python 3.14 or later" if sys.version_info < (3, 14) else 0)'
	@$(PYTHON) -m medcon.environment.tools $(if $(filter check-horovod,$@),--horovod)

$(VENV)/.installed: setup.cfg
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo 'Installing the packages: 7 GB and a few minutes, the first time.'
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.benchmarks: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	benchmarks/install_gensim.sh $(BIN)/pip
	@touch $@

# Airflow's Spark provider brings a pyspark of its own, so it lives apart.
.venv-airflow/.installed: deploy/airflow/requirements.txt
	$(PYTHON) -m venv .venv-airflow
	.venv-airflow/bin/pip install --quiet --requirement $<
	@touch $@

out/synthetic-%: | $(VENV)/.installed
	rm -rf $@.partial
	$(BIN)/medcon synth --output $@.partial --patients $*
	@mv $@.partial $@
