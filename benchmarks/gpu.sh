#!/usr/bin/env bash
# The training tests and the speed table on this machine's NVIDIA GPU. Without FACEWARD_DATA, the built-in samples stand in.
# Only `detect` needs a network, unless DINOv2 is in the Hugging Face cache.
set -euo pipefail
cd "$(dirname "$0")/.."
pytest -q tests/video/test_algorithm.py tests/video/test_compiled.py
python benchmarks/speed.py --device cuda "$@" swapper ogan distorting cnns protect detect
