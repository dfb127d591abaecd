# make demo [IMAGE=photo.jpg]            build, then run the example on a photo
# make test [PYTEST_ARGS='-k pad -x']    build, lint and test
# make test-as-gpu                       test the kernels for GPUs on a CPU, with the worst arithmetic
# make test-onnx                         run the onnx package's node tests on lavapipe
# make bench [BENCH_ARGS='--size 16M']   time vkops beside its peers
# make kernels [KERNEL_ARGS='gelu']      judge the kernels by real GPUs' compilers, with no GPU
# make array-api                         run the Array API standard's own tests
# make platforms [SYSTEMS=windows]       cross-build for other systems, and try those under wine and qemu
# make docs                              build the manual and the reference into build/docs
# make wheels [PYTHONS='python3.12 ...'] build wheels from the sdist, and try each in a clean place

SHELL := bash
PYTHON ?= python3
PYTHONS ?= $(VENV_PYTHON)
VENV_PYTHON := .venv/bin/python
PIP := $(VENV_PYTHON) -m pip --quiet --disable-pip-version-check
WITH_TOOLS := $(VENV_PYTHON) -m ci.with_tools

# Through the environment and unexpanded, so that a path may hold any character.
override IMAGE := $(value IMAGE)
export IMAGE

.PHONY: demo test test-as-gpu test-onnx array-api lint format docs bench kernels wheels platforms build clean
.NOTPARALLEL:

demo: build .venv/demo.stamp
	@$(VENV_PYTHON) -m vkops devices >/dev/null 2>&1 || $(VENV_PYTHON) -m vkops driver install
	@$(VENV_PYTHON) examples/photo.py --output build/demo.png $${IMAGE:+-- "$$IMAGE"}

test: lint
	$(WITH_TOOLS) pytest --numprocesses 2 --dist worksteal $(PYTEST_ARGS)

test-as-gpu: build .venv/tools.stamp
	VKOPS_TEST_DEVICES=lavapipe-worst-as-gpu $(WITH_TOOLS) pytest --numprocesses 2 --dist worksteal \
		tests/ops/{creation,logic,manipulation,math,reductions} tests/ops/quantization/test_{conversions,quantized}.py \
		tests/ops/nn/test_{non_max_suppression,pool_and_resize,softmax}.py tests/ops/linalg/test_product_{values,nnapi,litert}.py \
		tests/compiler/test_fusion.py tests/tflite/test_{builtins_products,public_models}.py

test-onnx: build .venv/tools.stamp
	$(WITH_TOOLS) python -m ci.onnx_nodes

array-api: build .venv/tools.stamp
	VKOPS_DEVICE=llvmpipe $(WITH_TOOLS) python -m ci.array_api $(PYTEST_ARGS)

lint: build .venv/tools.stamp
	$(WITH_TOOLS) bash ci/lint.sh

format: .venv/tools.stamp
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .
	.venv/bin/clang-format -i native/*.?pp benchmarks/peers/vkfft/*.cpp

docs: build .venv/tools.stamp
	$(VENV_PYTHON) -m sphinx --quiet --fresh-env --fail-on-warning --conf-dir docs . build/docs
	@echo "Open build/docs/README.html"

bench: build .venv/tools.stamp
	$(PIP) install --constraint ci/requirements.txt --requirement benchmarks/requirements.txt
	-test -d .venv/onnxruntime-webgpu || $(PIP) install --no-deps --target .venv/onnxruntime-webgpu onnxruntime-webgpu==1.27.0
	$(WITH_TOOLS) python -m benchmarks $(BENCH_ARGS)

kernels: build
	$(VENV_PYTHON) -m ci.kernels $(KERNEL_ARGS)

wheels: build .venv/tools.stamp
	$(VENV_PYTHON) -m ci.wheels $(PYTHONS)

platforms: build .venv/tools.stamp
	$(WITH_TOOLS) python -m ci.platforms $(SYSTEMS)

build: .venv/vkops.stamp
	@$(VENV_PYTHON) build_shaders.py

clean:
	rm -rf .venv build dist vkops/_glsl vkops/_shaders

.venv/created.stamp:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(\
	"vkops needs Python 3.11 or later; name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/vkops.stamp: .venv/created.stamp pyproject.toml toolchain.py $(wildcard native/*)
	@echo "Building vkops into .venv; this takes a minute or two."
	$(PIP) install --constraint ci/requirements.txt --editable '.[cpu,onnx,tflite]'
	@touch $@

.venv/demo.stamp: .venv/created.stamp ci/requirements.txt
	$(PIP) install --constraint ci/requirements.txt matplotlib
	@touch $@

.venv/tools.stamp: .venv/created.stamp ci/requirements.txt
	$(PIP) install --requirement ci/requirements.txt
	@touch $@
