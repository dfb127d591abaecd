name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # Debian, because SwiftShader comes from its chromium-common package.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    env:
      VKOPS_TEST_REQUIRE_ALL: "1"
    steps:
      - uses: actions/checkout@v4
      - run: make test PYTEST_ARGS='-m "not public_data"'  # a clone has no such data
