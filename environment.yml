# The compiler and the libraries that tcnum needs, for a system whose own are too old, or where you are not root.
#
#   conda env create --file environment.yml
#   conda activate tcnum
name: tcnum
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The library that multiplies
  - cxx-compiler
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
  - nlohmann_json >=3.10
  - cli11 >=2.1
  - fmt >=8
  # The Fortran module. The system's compiler would not link with the one above.
  - fortran-compiler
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
