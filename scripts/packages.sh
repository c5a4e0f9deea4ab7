# shellcheck shell=bash
# Sourced by the other scripts: the Debian packages that each job needs, and a function that installs them.

build_packages=(g++ cmake ninja-build pkg-config libhwy-dev libmpfr-dev libgmp-dev libzip-dev zlib1g-dev libmatio-dev
  libcli11-dev libfmt-dev nlohmann-json3-dev)
test_packages=(libgtest-dev libboost-dev libeigen3-dev gfortran libblas-test liblapack3)
octave_packages=(octave octave-dev)
benchmark_packages=(libbenchmark-dev libopenblas-dev liblapack3)

# Installs those that are missing. Without apt it can only name them.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

cores() { getconf _NPROCESSORS_ONLN; }

# configure FOLDER [CMAKE OPTION...]. CMAKE_ARGS holds more options.
configure() {
  local generator=()
  [ -f "$1/CMakeCache.txt" ] || generator=(-G Ninja)
  # shellcheck disable=SC2086
  cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING -DCMAKE_UNITY_BUILD=ON "${@:2}" ${CMAKE_ARGS:-}
}
