#!/usr/bin/env bash
# Installs what is missing, builds the benchmarks and runs matmul_benchmark. Arguments go to Google Benchmark.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/packages.sh

need_packages "${build_packages[@]}" "${benchmark_packages[@]}"
configure build -DTCNUM_BUILD_BENCHMARKS=ON
cmake --build build --parallel "$(cores)"
build/benchmarks/matmul/matmul_benchmark "$@"
