name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build==1.6.1 --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/

  wheels:
    needs: sdist
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: sdist
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # The builds and their first test are in pyproject.toml's tool.cibuildwheel.
      - run: pipx run cibuildwheel==4.4.0 --output-dir dist vkops-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.system }}
          path: dist/
      - name: Check every op, and a kernel of a user's
        run: |
          pip install "$(echo dist/*-abi3-*.whl)[cpu]"
          vkops driver install
          vkops glslang install
          vkops devices
          vkops check
          python -c "
          import vkops as vk
          twice = vk.elementwise('r = 2 * a;', inputs={'a': 'int32'}, outputs={'r': 'int32'})
          assert twice([1, 2]).tolist() == [2, 4]"
