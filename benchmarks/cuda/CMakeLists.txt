# Needs cuBLAS, as the yardstick and as the witness. The library itself links to no part of CUDA.
if(NOT TCNUM_CUDA)
  return()
endif()
find_package(CUDAToolkit QUIET)
if(NOT TARGET CUDA::cublas)
  message(STATUS "cuBLAS was not found, so cuda_benchmark will not be built")
  return()
endif()

add_executable(cuda_benchmark cuda_benchmark.cpp)
tcnum_configure_target(cuda_benchmark)
target_link_libraries(cuda_benchmark PRIVATE tcnum::tcnum CUDA::cublas CUDA::cudart_static)
