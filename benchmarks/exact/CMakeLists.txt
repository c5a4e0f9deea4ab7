if(NOT TARGET tcnum::analysis)
  return()
endif()

add_executable(exact_benchmark exact_benchmark.cpp)
tcnum_configure_target(exact_benchmark)
target_link_libraries(exact_benchmark PRIVATE tcnum::analysis benchmark::benchmark_main)
