PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# TORCH=cpu takes the build of PyTorch without CUDA's libraries. pip cannot choose between builds, and uv can.
INSTALL := $(if $(TORCH),$(BIN)/uv pip install --python $(BIN)/python --torch-backend $(TORCH),$(BIN)/pip install)

.PHONY: demo serve test gpu setup

demo: setup
	$(BIN)/tonguereport run examples/day --out reports

serve: setup
	$(BIN)/tonguereport serve examples/day --archive archive --out reports

test: .venv/testing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$$PATH:$(CURDIR)/.venv/verapdf/bin:$(CURDIR)/.venv/powershell/bin" OMP_NUM_THREADS=1 \
		$(BIN)/pytest --numprocesses logical --maxprocesses 8 --dist worksteal

# make gpu BASELINE=plain_pipeline.py DATA=folder
gpu: .venv/testing
	$(BIN)/tonguereport doctor --device cuda
	$(BIN)/pytest tests/analysis/test_cuda.py
	$(BIN)/python benchmarks/speed.py $(BASELINE) $(DATA)

setup: .venv/installed

# Another Python's libraries cannot be kept.
.venv/made: .python-version
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/installed: .venv/made setup.cfg
	.ci/apt-install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-liberation fonts-noto-cjk
	$(if $(TORCH),$(BIN)/pip install --quiet uv)
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q tonguereport
	touch $@

.venv/testing: .venv/installed
	.ci/apt-install fontconfig
	-.ci/apt-install chromium firefox-esr poppler-utils orthanc dcmtk dicom3tools iproute2
	$(INSTALL) --quiet --editable ".[train,test]"
	touch $@
