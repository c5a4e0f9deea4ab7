# Netlib's own BLAS and LAPACK, in the folders where Debian keeps them apart from the optimised ones.
find_library(TCNUM_REFERENCE_BLAS NAMES libblas.so.3 PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas NO_DEFAULT_PATH)
find_library(TCNUM_REFERENCE_LAPACK NAMES liblapack.so.3 PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/lapack NO_DEFAULT_PATH)
