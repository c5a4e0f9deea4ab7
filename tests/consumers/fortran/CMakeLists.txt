# A project of its own, in Fortran alone, which scripts/test-consumers.sh builds against an installation.
cmake_minimum_required(VERSION 3.22)
project(fortran_consumer LANGUAGES Fortran)

find_package(tcnum 0.1 REQUIRED)
add_executable(consumer module_test.f90)
target_link_libraries(consumer PRIVATE tcnum::fortran)

include(../../../cmake/ReferenceLapack.cmake)
add_executable(solver ../../../examples/fortran/solve.f90)
target_link_libraries(solver PRIVATE tcnum::blas ${TCNUM_REFERENCE_LAPACK})
