#!/usr/bin/env bash
# Installs what is missing, builds the benchmarks and runs matmul_benchmark. Arguments go to Google Benchmark.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/packages.sh

need_packages "${build_packages[@]}" "${benchmark_packages[@]}"
configure build -DTCNUM_BUILD_BENCHMARKS=ON
cmake --build build --parallel "$(cores)"
# An OpenBLAS that does not know the processor takes narrower kernels, which would flatter every ratio.
if [ -z "${TCNUM_SIMD_TARGET:-}" ] && grep -qs avx512f /proc/cpuinfo; then
  export OPENBLAS_CORETYPE=${OPENBLAS_CORETYPE:-SkylakeX}
fi
build/benchmarks/matmul/matmul_benchmark "$@"
