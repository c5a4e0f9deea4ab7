add_library(tcnum_matrix_trials STATIC trials/instructions.cpp trials/trials.cpp)
tcnum_configure_target(tcnum_matrix_trials)
target_include_directories(tcnum_matrix_trials PUBLIC ${tcnum_SOURCE_DIR}/libtcnum)
target_compile_options(tcnum_matrix_trials PRIVATE -O0)
target_link_libraries(tcnum_matrix_trials PUBLIC tcnum_test_helpers)

tcnum_add_tests(ptx_matrix tcnum::ptx tcnum_matrix_trials)

add_executable(capture_ptx_matrix EXCLUDE_FROM_ALL capture/main.cpp)
tcnum_configure_target(capture_ptx_matrix)
target_link_libraries(capture_ptx_matrix PRIVATE tcnum_matrix_trials)

if(TCNUM_NVCC)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/trials/kernels.cu)
  add_custom_command(OUTPUT kernels.ptx DEPENDS ${source}
    COMMAND ${TCNUM_NVCC} -arch=sm_90a -lineinfo -ptx ${source} -o kernels.ptx)
  target_sources(ptx_matrix_tests PRIVATE kernels.ptx)
  target_compile_definitions(ptx_matrix_tests PRIVATE TCNUM_MATRIX_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx")
endif()
