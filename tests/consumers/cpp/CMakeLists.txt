# A project of its own, which scripts/test-consumers.sh builds against an installation or the sources.
cmake_minimum_required(VERSION 3.22)
project(cpp_consumer LANGUAGES CXX)

if(TCNUM_SOURCES)
  add_subdirectory(${TCNUM_SOURCES} tcnum)
else()
  find_package(tcnum 0.1 REQUIRED COMPONENTS analysis io hardware)
  add_executable(components components.cpp)
  target_link_libraries(components PRIVATE tcnum::analysis tcnum::io tcnum::hardware)
endif()
add_executable(consumer ../../../examples/basics/first.cpp)
target_link_libraries(consumer PRIVATE tcnum::tcnum)
