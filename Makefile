# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
MAKEFLAGS += --jobs=2
# The tests start many interpreters, and each would compile oxarray again.
unexport PYTHONDONTWRITEBYTECODE

# Installs a list of requirements from pyproject.toml, without building oxarray.
install = $(BIN)/python -c 'import tomllib; toml = tomllib.load(open("pyproject.toml", "rb")); \
	print(*$(1), sep="\n")' > $@.txt && $(PIP) --requirement $@.txt

# Compiled code differs in its stack frames and in where Ctrl-C can land. test_hot_path.py holds only for it.
UNCOMPILED_TESTS := tests/arrays --ignore=tests/arrays/test_hot_path.py \
	--ignore=tests/arrays/test_placement_conformance.py tests/cli/test_doctor.py \
	tests/cli/run/test_command.py tests/device/test_faults.py tests/fusion/test_laziness.py \
	tests/ops/support/test_repeated_calls.py

# The uncompiled tests and the others need many of the same kernels. Each run starts with none.
KERNELS := $(abspath build/test-kernels)
test-compiled test-uncompiled: export OXARRAY_CACHE_DIR ?= $(KERNELS)

.PHONY: demo test lint test-install test-compiled test-uncompiled forget-kernels bench compile clean

demo: compile
	$(BIN)/python examples/demo.py

# The longest comes last, and starts as soon as a core is free.
test: compile lint test-uncompiled test-install test-compiled

test-compiled: $(VENV)/installed-dev compile forget-kernels
	$(BIN)/python -c 'from oxarray.base.compiled import IS_COMPILED; assert IS_COMPILED, "see oxarray doctor"'
	$(BIN)/pytest -n auto --dist worksteal -m 'not whole_gpu' tests .ci/test_setup.py
	$(BIN)/pytest tests/kernels/test_sizes.py -m whole_gpu

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs an sdist's wheel, and the last commit by its git URL with no C compiler, each in a new environment.
# The second gets the declared lower bound of each dependency, and runs some tests.
test-install: compile
	$(BIN)/python .ci/check_install.py

# Runs in a copy of the checkout that has no compiled modules.
test-uncompiled: $(VENV)/installed-dev forget-kernels
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
	tar -cf - --exclude='*.so' --exclude=__pycache__ oxarray tests benchmarks pyproject.toml | tar -xf - -C "$$copy" && \
	cd "$$copy" && export PYTHONPATH="$$copy" OXARRAY_TEST_DEVICES=cpu && \
	"$(abspath $(BIN))/python" -c 'from oxarray.base.compiled import IS_COMPILED; assert not IS_COMPILED' && \
	"$(abspath $(BIN))/pytest" --quiet $(UNCOMPILED_TESTS)

forget-kernels:
	rm -rf "$(KERNELS)"

# On a GPU, install PyTorch or CuPy in .venv to have something to compare with.
bench: $(VENV)/installed-dev compile
	$(BIN)/pytest benchmarks --benchmark-columns=median,iqr,iterations --benchmark-sort=name

# Rebuilds each compiled module whose source, or a `.pxd` that it reads, has changed.
compile: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

# The checkout then runs uncompiled.
clean:
	rm -rf build
	find oxarray -name '*.so' -delete

# The install has no compiler, since pip would discard the build that `compile` keeps.
$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("oxarray needs Python 3.11 or later: set PYTHON")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(call install,toml["build-system"]["requires"] + toml["project"]["dependencies"])
	CC=false $(PIP) --no-build-isolation --no-deps --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(call install,toml["project"]["optional-dependencies"]["dev"])
	touch $@
