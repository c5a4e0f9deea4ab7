# A project of its own, in C alone, which scripts/test-consumers.sh builds against an installation.
cmake_minimum_required(VERSION 3.22)
project(c_consumer LANGUAGES C)

find_package(tcnum 0.1 REQUIRED)
add_executable(consumer ../../../examples/c/gemm.c)
target_link_libraries(consumer PRIVATE tcnum::shared)
