find_package(Threads REQUIRED)
find_package(hwy 1.0.3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  format/*.cpp model/*.cpp reference/*.cpp catalog/*.cpp kernel/*.cpp kernel/simd/*.cpp gemm/*.cpp c/*.cpp)
tcnum_add_component(tcnum STATIC ${sources})
set_target_properties(tcnum_tcnum PROPERTIES OUTPUT_NAME tcnum)
target_link_libraries(tcnum_tcnum PRIVATE hwy::hwy Threads::Threads)
# Highway includes this file in itself, once for each instruction set.
set_source_files_properties(kernel/simd/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(c/context.cpp PROPERTIES COMPILE_DEFINITIONS TCNUM_VERSION="${tcnum_VERSION}")
include(kernel/cuda/Cuda.cmake)

# The same objects again, as libtcnum.so. Its SOVERSION is that of the C interface.
if(PROJECT_IS_TOP_LEVEL)
  tcnum_add_component(shared SHARED $<TARGET_OBJECTS:tcnum_tcnum>)
  set_target_properties(tcnum_shared PROPERTIES OUTPUT_NAME tcnum VERSION ${tcnum_VERSION} SOVERSION 0)
  target_link_libraries(tcnum_shared PRIVATE hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(tcnum_shared tcnum_tcnum)
endif()

if(TCNUM_BUILD_COMPONENTS)
  add_subdirectory(analysis)
  add_subdirectory(io)
  add_subdirectory(hardware)
endif()
