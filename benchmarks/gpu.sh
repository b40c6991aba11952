#!/usr/bin/env bash
# The training tests and the speed table on this machine's GPU, or on its CPU if it has none. Needs no network.
set -euo pipefail
cd "$(dirname "$0")/.."
pytest -q tests/video/test_algorithm.py tests/video/test_compiled.py
python benchmarks/speed.py "$@"
