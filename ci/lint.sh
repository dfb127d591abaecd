#!/usr/bin/env bash
# The static checks. `make lint` runs this with the tools on the PATH.
set -euo pipefail

ruff check .
ruff format --check .
mypy
lint-imports --no-logo --no-cache
clang-format --dry-run --Werror native/*.?pp benchmarks/peers/vkfft/*.cpp
if command -v actionlint >/dev/null; then
    actionlint .github/workflows/*.yml
fi
