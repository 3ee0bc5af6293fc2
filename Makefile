PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
BUILD_INPUTS := pyproject.toml setup.py CMakeLists.txt package.xml scripts/node twinloop/__init__.py \
	$(wildcard interfaces/*/* launch/*.py overlays/* rviz/*)

# The environment in .venv brings its own ROS, which a sourced one must not mix with.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH
unexport RMW_IMPLEMENTATION _ROS_WHEELS_BOOTSTRAP_COMPLETE
# Every node would compile its sources anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo setup lint check test wheels lock clean
.NOTPARALLEL:

demo: .venv/twinloop.done
	$(BIN)/twinloop demo --out out/demo --force

setup: .venv/twinloop.done .venv/dev.done .venv/torch.done

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

check: lint
	$(BIN)/mypy

# A cell is five processes already, so the ROS tests run one at a time. They wait a good deal,
# and mypy and the other tests take only the time that they leave. xdist would put the files of few,
# long tests last, where one core would wait for the other.
BESIDE = env --default-signal=INT nice -n 19
test: lint
	@mkdir -p out
	$(BESIDE) $(BIN)/mypy & types=$$!; \
	$(BESIDE) $(BIN)/pytest --ignore test/ros -n 2 --dist loadfile --no-loadscope-reorder \
		> out/tests.log 2>&1 & \
	$(BIN)/pytest test/ros -p no:cacheprovider; ros=$$?; \
	wait $$!; others=$$?; cat out/tests.log; wait $$types; exit $$(($$? || ros || others))

# For a machine with no network, and this one's Python version. The sums let it check the copy.
wheels: .venv/standalone.done
	rm -rf out/wheels
	$(BIN)/pip wheel --quiet --require-hashes --no-deps -r requirements/standalone.txt -w out/wheels
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps --no-index . -w out/wheels
	cd out/wheels && sha256sum *.whl > SHA256SUMS

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "twinloop needs Python 3.11 or newer. Try: make PYTHON=python3.12" >&2; exit 2; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 2; }

.venv/%.done: requirements/%.txt | $(BIN)/python
	@echo "Installing $<. This needs the network, once."
	$(PIP) --require-hashes --no-deps -r $<
	@touch $@

# The usual torch brings gigabytes of CUDA. A CPU build in pip's --find-links is taken instead.
.venv/torch.done: requirements/torch.txt requirements/cuda.txt .venv/extras.done
	$(PIP) --require-hashes --no-deps --no-index -r $< 2> /dev/null || true
	$(BIN)/pip show torch 2> /dev/null | grep -q '^Version:.*+cpu' || \
		$(PIP) --require-hashes --no-deps -r $< -r requirements/cuda.txt
	@touch $@

.venv/twinloop.done: .venv/standalone.done $(BUILD_INPUTS)
	@echo "Building twinloop's ROS interfaces. This takes a minute or two, once."
	$(PIP) --no-build-isolation --no-deps --no-index --editable .
	@touch $@

.SECONDARY:

LOCK = $(BIN)/uv pip compile --quiet --generate-hashes --no-header --no-annotate \
	--python-version 3.11 --python-platform x86_64-manylinux_2_39
BUILD_REQUIRES = $(BIN)/python -c 'import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")'
TORCH = torch==2.13.0
# Of its CPU build, for Python 3.11.
TORCH_CPU_SHA256 = 6746dbcbeb526eb61330b76b41ff1b4eb848951103a892eeb080dfa2b264667b
SPLIT_OFF_TORCH = awk '/^[a-z]/ { to = /^(cuda-|nvidia-|triton=)/ ? "cuda" : "extras" } \
	/^torch=/ { to = "torch"; $$0 = $$0 "\n    --hash=sha256:$(TORCH_CPU_SHA256) \\" } \
	{ print > ("requirements/" to ".txt") }'

lock:
	$(BUILD_REQUIRES) | $(LOCK) - pyproject.toml --extra standalone -o requirements/standalone.txt
	$(LOCK) pyproject.toml -c requirements/standalone.txt -o requirements/runtime.txt
	$(LOCK) pyproject.toml --extra dev -c requirements/standalone.txt -o requirements/dev.txt
	echo $(TORCH) | $(LOCK) - pyproject.toml --extra learn --extra gpu --extra cluster --extra step --extra newton \
		-c requirements/standalone.txt -c requirements/dev.txt -o out/extras.txt
	$(SPLIT_OFF_TORCH) out/extras.txt

clean:
	rm -rf .venv build out *.egg-info
