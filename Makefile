PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install split demo test test-full lint accuracy discovery copies watching fitting calibration leaks plates vehicles speed

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev,postgres,ray,s3]"
	touch $@

# Without IMAGES, on generated street scenes.
split: install
	$(BIN)/vericam split $(or $(IMAGES),"$$($(BIN)/python -m vericam_assets.synthetic)") --out out/split

demo: install
	$(BIN)/vericam demo --out out/demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m "not system"

# Needs Chromium, SeaweedFS and PostgreSQL's programs.
test-full: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

accuracy: install
	$(BIN)/python -m benchmarks.accuracy "$(VERICAM_REAL_DATA)/nyc-2020" --out out/accuracy

discovery: install
	$(BIN)/python -m benchmarks.discovery "$(VERICAM_REAL_DATA)"

copies: install
	$(BIN)/python -m benchmarks.copies "$(VERICAM_REAL_DATA)"

watching: install
	$(BIN)/python -m benchmarks.watching "$(VERICAM_REAL_DATA)/nyc-2020"

fitting: install
	$(BIN)/python -m benchmarks.fitting "$(VERICAM_REAL_DATA)"

calibration: install
	$(BIN)/python -m benchmarks.calibration "$(VERICAM_REAL_DATA)"

leaks: install
	$(BIN)/python -m benchmarks.leaking_less "$(VERICAM_REAL_DATA)"

plates: install
	$(BIN)/python -m benchmarks.plates "$(VERICAM_REAL_DATA)/plates" --out out/plates

vehicles: install
	$(BIN)/python -m benchmarks.vehicles "$(VERICAM_REAL_DATA)/vehicle-pairs" $(PARTS) --out out/vehicles

speed: install
	$(BIN)/python -m benchmarks.speed $(PARTS)
