PYTHON ?= python3
VENV ?= .venv
INSTALLED := $(VENV)/.installed
# Stages call `python`, which must be this environment's.
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: repro test lint fresh test-allen test-oldest

repro: $(INSTALLED)
	$(VENV)/bin/dvc repro

test: $(INSTALLED) .venv-neuroconv/.installed
	$(VENV)/bin/pytest -n auto --maxprocesses 4 --dist loadfile -m "not allensdk"

lint: $(INSTALLED)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

# Fails if code, data or parameters have changed since the committed results were made.
# A dry run exits with 0 either way, so its text decides.
fresh: $(INSTALLED)
	@plan=$$($(VENV)/bin/dvc repro --dry --allow-missing 2>&1); status=$$?; \
	if echo "$$plan" | grep -E "^Running stage|is cached|^ERROR" || [ $$status != 0 ]; then \
		echo "The committed results are stale. Run 'make repro' and commit."; exit 1; fi

# AllenSDK holds numpy and pandas to old versions, so it gets an environment of its own.
test-allen: .venv-allen/.installed
	.venv-allen/bin/pytest tests/allen -m allensdk --disable-warnings

# The quick tests, at the lowest versions that pyproject.toml allows, torch aside.
test-oldest: .venv-oldest/.installed
	PATH="$(abspath .venv-oldest)/bin:$$PATH" pytest -n auto --maxprocesses 4 --dist loadfile \
		--disable-warnings -m "not allensdk and not peers and not slow"

.venv-oldest/.installed: pyproject.toml
	python3.11 -m venv --clear .venv-oldest
	{ sed -nE '/torch/d; s/^    "(.+)>=(.+)",/\1==\2/p' pyproject.toml; \
		grep ^torch= constraints.txt; grep ^hdmf= constraints-allen.txt; } > .venv-oldest/lowest.txt
	.venv-oldest/bin/pip install --quiet -c .venv-oldest/lowest.txt -e ".[test,dask]"
	touch $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -c constraints.txt -e ".[test,peers,lint,dask]"
	touch $@

.venv-allen/.installed: pyproject.toml constraints-allen.txt
	python3.11 -m venv .venv-allen
	.venv-allen/bin/pip install --quiet -c constraints-allen.txt -e ".[allen,test]"
	touch $@

# NeuroConv needs zarr 2 and the pinned SpikeInterface needs zarr 3. A test writes a file with it.
.venv-neuroconv/.installed: constraints-neuroconv.txt
	$(PYTHON) -m venv .venv-neuroconv
	.venv-neuroconv/bin/pip install --quiet -c constraints-neuroconv.txt neuroconv spikeinterface
	touch $@
