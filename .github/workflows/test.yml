name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        include:
          - { os: ubuntu-24.04-arm, python: "3.12" }
          - { os: macos-15-intel, python: "3.13" } # the last with a Numba wheel
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: pip install ".[dev]"
      - run: pytest -n 2

  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install ".[dev,cuda12]"
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: sphinx-build -W docs build/site
      - name: Compile the CUDA kernel, and run it on a simulated GPU
        run: pytest -n 2 tests/gpu
        env:
          OPDIS_REQUIRE_CUDA_TOOLS: "1"
