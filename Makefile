# `make demo` and `make test` install and build whatever they need.

VENV := .venv
PYTHON := $(VENV)/bin/python
BUILD := build/dev
export PYTHONPATH := $(CURDIR)/python:$(CURDIR)

CXX_FILES = $(shell find src include python/bindings tests examples bench -name '*.cpp' -o -name '*.[ch]')
PROGRAMS ?= 2000
GRAPHS ?= 3000
FIRST_SEED ?= 0
MINUTES ?= 15
SAMPLE ?= 1
PREFIX ?= /usr/local
# A Python that has requirements-zoo.txt. PyTorch stays out of $(VENV).
ZOO_VENV := build/zoo-venv
ZOO_PYTHON ?= $(ZOO_VENV)/bin/python
APPLICATIONS_VENV := build/applications-venv

.PHONY: demo test test-torch aarch64 every-float build lint format bench applications fuzz fuzz-graphs fuzz-inputs sanitize build-asan wheel install-runtime zoo zoo-python zoo-export packages clean

demo: build
ifdef MODEL
	$(BUILD)/relaxc bench "$(MODEL)" $(addprefix --dim ,$(DIMS))
else
	$(PYTHON) examples/demo.py
endif

test: build
	$(BUILD)/tests/relaxc_tests --gtest_brief=1
	$(BUILD)/tests/relaxc_runtime_tests --gtest_brief=1
	$(PYTHON) -m pytest -q -n auto --dist loadgroup

# SAMPLE=10 takes every tenth of PyTorch's operators and architectures.
test-torch: build zoo-python
	$(ZOO_PYTHON) -m pytest -q -n auto tests/torch --sample $(SAMPLE)
	$(ZOO_PYTHON) -m pytest -q tests/python/api/test_py_module.py

build: packages $(VENV)/.requirements-dev
	@test -f $(BUILD)/build.ninja || cmake --preset dev
	cmake --build $(BUILD) --parallel $(shell nproc)

lint: build
	clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	@echo $(filter %.cpp,$(CXX_FILES)) | xargs -n 4 -P $(shell nproc) clang-tidy-19 -p $(BUILD) --quiet

format: packages $(VENV)/.requirements-dev
	clang-format-19 -i $(CXX_FILES)
	$(VENV)/bin/ruff format

bench: EXPORT_OPTIONS := --exporter torchscript
bench: build zoo-export $(VENV)/.requirements-bench $(VENV)/.requirements-trees
	$(PYTHON) bench/models.py $(OPTIONS)
	$(ZOO_PYTHON) bench/pytorch.py
	$(PYTHON) bench/quantized.py
	$(PYTHON) bench/one_row.py
	$(ZOO_PYTHON) -m zoo.language_models
	$(PYTHON) bench/language_models.py
	$(PYTHON) bench/language_costs.py
	$(PYTHON) bench/nn_llama.py
	$(PYTHON) bench/trees.py
	$(PYTHON) bench/sweep.py
	$(PYTHON) bench/scaling.py
	$(PYTHON) bench/growth.py
	$(PYTHON) bench/handwritten.py
	$(PYTHON) bench/parse.py
	$(PYTHON) bench/overheads.py
	$(PYTHON) bench/deploy.py

# pip writes bytecode for what it installs, so the checkout gets some too.
applications: build $(APPLICATIONS_VENV)/.requirements
	$(APPLICATIONS_VENV)/bin/python -m compileall -q python/relaxc
	$(APPLICATIONS_VENV)/bin/python applications/compare.py $(OPTIONS)

aarch64: build
	@scripts/install-packages.sh g++-aarch64-linux-gnu qemu-user
	cmake -B build/aarch64 -G Ninja -D RELAXC_COMPILER=OFF -D CMAKE_SYSTEM_NAME=Linux -D CMAKE_SYSTEM_PROCESSOR=aarch64 \
	  -D CMAKE_C_COMPILER=aarch64-linux-gnu-gcc -D CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -D CMAKE_CXX_FLAGS=-O1
	cmake --build build/aarch64
	RELAXC_AARCH64_RUNTIME=$(CURDIR)/build/aarch64 $(PYTHON) -m pytest -q tests/python/test_aarch64.py

every-float: build
	RELAXC_EVERY_FLOAT=1 $(PYTHON) -m pytest -q -s tests/python/test_numerics.py -k every_float

fuzz: build
	RELAXC_RANDOM_PROGRAMS=$(PROGRAMS) $(PYTHON) -m pytest -q -n auto tests/python/test_random_programs.py

fuzz-graphs: build
	cd tests/python && $(CURDIR)/$(PYTHON) -m random_graphs $(FIRST_SEED) $(GRAPHS) --shrink

zoo: build zoo-export
	$(ZOO_PYTHON) -m zoo.export_detector
	$(PYTHON) -m zoo.check $(MODELS)
	$(PYTHON) -m pytest -q zoo
	ZOO_PYTHON=$(ZOO_PYTHON) $(PYTHON) -m pytest -q tests/python/llm/test_llm_transformers.py

zoo-python: $(if $(filter $(ZOO_VENV)/%,$(ZOO_PYTHON)),$(ZOO_VENV)/.requirements)

zoo-export: zoo-python
	$(ZOO_PYTHON) -m zoo.export $(MODELS) $(EXPORT_OPTIONS)

build/%-venv/.requirements: requirements-%.txt | packages
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

# LLVM's inline allocator would poison memory that its uninstrumented library then hands out.
fuzz-inputs sanitize: export ASAN_OPTIONS = allow_user_poisoning=0:allocator_may_return_null=1
fuzz-inputs sanitize: export UBSAN_OPTIONS = print_stacktrace=1
# Instrumented frames are several times as large.
DEEP := ulimit -s 65536;

fuzz-inputs: build-asan
	$(DEEP) $(PYTHON) tests/fuzz/run.py $(MINUTES) $(TARGETS)

# The sanitizer keeps every distinct stack that allocates. With deep ones, pytest's long life goes on searching them.
sanitize: build-asan
	$(DEEP) build/asan/tests/relaxc_tests --gtest_brief=1
	build/asan/tests/relaxc_runtime_tests --gtest_brief=1
	$(DEEP) LD_PRELOAD="$$(clang-19 -print-file-name=libclang_rt.asan-$$(uname -m).so) libstdc++.so.6" \
	  ASAN_OPTIONS=$$ASAN_OPTIONS:detect_leaks=0:malloc_context_size=3 PYTHONPATH=$(CURDIR)/build/asan/python \
	  $(PYTHON) -m pytest -q -n auto --dist loadgroup --capture=sys -o "pythonpath=build/asan/python tests/python" $(TESTS)
	@test -f build/tsan/build.ninja || cmake --preset tsan
	cmake --build build/tsan --parallel $(shell nproc)
	TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1 build/tsan/tests/relaxc_runtime_tests --gtest_brief=1

build-asan: $(VENV)/.requirements-dev
	@scripts/install-packages.sh libclang-rt-19-dev
	@test -f build/asan/build.ninja || cmake --preset asan
	cmake --build build/asan --parallel $(shell nproc)

# auditwheel gives it the oldest manylinux tag that its symbols allow. PYTHONS names other interpreters to test it on.
wheel: packages $(VENV)/.requirements-dev $(VENV)/.requirements-wheel
	rm -rf dist
	PYTHONPATH= $(PYTHON) -m build --no-isolation --sdist --wheel --config-setting build-dir=build/wheel
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl
	$(PYTHON) -m pytest -q --noconftest tests/python/test_wheel.py

install-runtime:
	@scripts/install-packages.sh --runtime
	cmake -B build/runtime -G Ninja -DRELAXC_COMPILER=OFF
	cmake --build build/runtime --parallel $(shell nproc)
	cmake --install build/runtime --prefix "$(PREFIX)" --strip

packages:
	@scripts/install-packages.sh

$(PYTHON): | packages
	python3 -m venv $(VENV)

$(VENV)/.requirements-%: requirements-%.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet --requirement $<
	@touch $@

clean:
	rm -rf build python/relaxc/*.so
