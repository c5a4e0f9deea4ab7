#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CTest.
#
#   TCNUM_CAPTURES     more folders of vector files to verify, separated by colons
#   TCNUM_TEST_EFFORT  multiplies the number of random cases
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/packages.sh

need_packages "${build_packages[@]}" "${test_packages[@]}"
configure build -DTCNUM_BUILD_TESTS=ON
cmake --build build --parallel "$(cores)"
ctest --test-dir build --parallel "$(cores)" --output-on-failure "$@"
