BIN := .venv/bin
# The Python version is in the name, so that a .venv of another version is never up to date.
INSTALLED := .venv/installed-$(shell cat .python-version)
BLENDER_LIBRARIES := $(shell sed -n 's/^DEBIAN_LIBRARIES = "\(.*\)"$$/\1/p' synthgen/blender_check.py)

export PATH := $(PATH):$(CURDIR)/.tools/bin
export UV_SYSTEM_CERTS ?= true
# Without cached bytecode, every process compiles torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test install

demo: install
	$(BIN)/synthgen render --traffic 320 --out demo/dataset
	$(BIN)/synthgen preview demo/dataset --out demo/preview.png
	$(BIN)/synthgen split demo/dataset --out demo/split --val 0.2
	$(BIN)/adapt augment demo/split/train --preset camera --out demo/adapted
	$(BIN)/train fit demo/split/train demo/adapted --val demo/split/val --recipe quick --out demo/run
	$(BIN)/train evaluate demo/run demo/split/val --out demo/scores.html
	@echo "Look at demo/preview.png for the renders, and demo/scores.html for the model. The dataset is demo/dataset."

test: $(INSTALLED)-dev
	command -v chromium >/dev/null || sh scripts/system-packages.sh chromium
	command -v strace >/dev/null || sh scripts/system-packages.sh strace
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	sh scripts/system-packages.sh $(BLENDER_LIBRARIES)
	sh scripts/create-venv.sh
	uv pip install --quiet --python .venv --constraints constraints.txt --editable "."
	touch $@

$(INSTALLED)-dev: $(INSTALLED)
	uv pip install --quiet --python .venv --constraints constraints.txt --editable ".[dev]"
	touch $@
