#!/usr/bin/env bash
# Installs the finished build/ and its Octave package in a scratch folder, and runs the package's tests.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/packages.sh

need_packages "${octave_packages[@]}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install build --prefix "$scratch/prefix" >/dev/null
# Octave keeps its packages, and its list of them, under the home folder.
export HOME=$scratch XDG_DATA_HOME=$scratch XDG_CONFIG_HOME=$scratch PATH=$scratch/prefix/bin:$PATH
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name tcnum_full.pc)")
export PKG_CONFIG_PATH

octave=(octave-cli --no-history --quiet --eval)
tests_in() {
  echo "warning('off', 'tcnum:evidence'); [passed, all] = test('octave/tests/$1.tst', 'quiet', stdout);
        printf('%d of %d passed\n', passed, all); exit(passed < max(all, 1))"
}

"${octave[@]}" "pkg install -local $scratch/prefix/share/tcnum/tcnum-octave.tar.gz"
"${octave[@]}" "$(tests_in functions)"
tcnum run --gpu A100 --in tf32 -- "${octave[@]}" "$(tests_in preloaded)"
