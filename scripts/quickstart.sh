#!/usr/bin/env bash
# Installs what is missing, builds build/bin/tcnum, and runs a product that was captured from an H100.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/packages.sh

# Python's are for the `pip install` that follows in the README.
need_packages "${build_packages[@]}" "${python_packages[@]}"
configure build
cmake --build build --parallel "$(cores)"

capture=data/libraries/mm32.bf16.128x128x512.safetensors
set -x
build/bin/tcnum matmul $capture:a $capture:b --gpu H100 -o build/product.npy
build/bin/tcnum check $capture:a $capture:b --actual $capture:d --gpu H100
