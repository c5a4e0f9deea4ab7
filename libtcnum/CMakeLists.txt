find_package(Threads REQUIRED)
find_package(hwy 1.0.3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  format/*.cpp model/*.cpp reference/*.cpp catalog/*.cpp kernel/*.cpp kernel/simd/*.cpp gemm/*.cpp)
tcnum_add_component(tcnum STATIC ${sources})
set_target_properties(tcnum_tcnum PROPERTIES OUTPUT_NAME tcnum)
target_link_libraries(tcnum_tcnum PRIVATE hwy::hwy Threads::Threads)
# Highway includes this file in itself, once for each instruction set.
set_source_files_properties(kernel/simd/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(kernel/cuda/Cuda.cmake OPTIONAL)

if(TCNUM_BUILD_COMPONENTS)
  tcnum_add_subdirectories()
endif()
