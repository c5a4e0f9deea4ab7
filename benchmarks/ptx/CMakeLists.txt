if(NOT TARGET tcnum::ptx OR NOT TCNUM_NVCC)
  return()
endif()

set(source ${tcnum_SOURCE_DIR}/tests/ptx/matrix/trials/kernels.cu)
add_custom_command(OUTPUT kernels.ptx DEPENDS ${source} COMMAND ${TCNUM_NVCC} -arch=sm_90a -ptx ${source} -o kernels.ptx)

add_executable(ptx_benchmark ptx_benchmark.cpp kernels.ptx)
tcnum_configure_target(ptx_benchmark)
target_compile_definitions(ptx_benchmark PRIVATE TCNUM_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx")
target_link_libraries(ptx_benchmark PRIVATE tcnum::ptx benchmark::benchmark_main)
