tcnum_add_tests(ptx_async tcnum::ptx tcnum_test_helpers)

set(kernels "")
if(TCNUM_NVCC)
  set(kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx)
  add_custom_command(OUTPUT ${kernels}
    COMMAND ${TCNUM_NVCC} -std=c++20 -arch=sm_90a -lineinfo -ptx ${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels.cu -o ${kernels}
    DEPENDS cuda/kernels.cu cuda/job.hpp
    COMMENT "Compiling the kernels of the asynchronous instructions with nvcc"
    VERBATIM)
  target_sources(ptx_async_tests PRIVATE ${kernels})
endif()
target_compile_definitions(ptx_async_tests PRIVATE TCNUM_ASYNC_KERNELS="${kernels}")
