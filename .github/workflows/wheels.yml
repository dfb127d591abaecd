name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build==1.6.1 --sdist
      # The builds and their test are in pyproject.toml's tool.cibuildwheel.
      - run: pipx run cibuildwheel==4.4.0 --output-dir dist dist/*.tar.gz
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Check one wheel on lavapipe
        run: |
          pip install "$(echo dist/*-cp312-*.whl)[cpu]"
          vkops driver install
          vkops check
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
