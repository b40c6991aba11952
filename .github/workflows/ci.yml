name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: bash .ci/run

  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11", resolution: lowest-direct}
          - {os: ubuntu-latest, python: "3.12", resolution: highest}
          - {os: ubuntu-latest, python: "3.13", resolution: highest}
          - {os: ubuntu-latest, python: "3.14", resolution: highest}
          - {os: macos-latest, python: "3.13", resolution: highest}
          - {os: windows-latest, python: "3.13", resolution: highest}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends ffmpeg libdlib-data
      - if: runner.os == 'macOS'
        run: brew install ffmpeg
      - if: runner.os == 'Windows'
        run: choco install ffmpeg --no-progress
      - run: |
          pip install uv
          uv pip install --system --resolution ${{ matrix.resolution }} -e .
          uv pip install --system -e ".[dev]"
      - run: pytest -n 2
