# The compiler and the libraries that tcnum needs, for a system whose own are too old, or where you are not root.
#
#   conda env create --file environment.yml
#   conda activate tcnum
name: tcnum
channels:
  - conda-forge
  - nodefaults
dependencies:
  # C, C++ and Fortran. Version 2 has no `ar` under that name, which a bare system lacks too.
  - compilers 1.*
  # The library that multiplies
  - cmake >=3.22
  - ninja
  - libhwy >=1.0.4
  # Its components, and the command
  - pkg-config
  - mpfr
  - gmp
  - libzip
  - zlib
  - libmatio
  - zstd
  - lz4-c
  - nlohmann_json >=3.10
  - cli11 >=2.1
  - fmt >=8
  # The tests
  - gtest
  - libboost-devel
  - eigen
  # The Python package
  - python >=3.10
  - pip
  - numpy
  - ml_dtypes
  - safetensors
  # The site
  - doxygen
