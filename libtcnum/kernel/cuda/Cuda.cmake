# The CUDA back end. The driver is loaded at run time, so nothing links to CUDA.

file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(tcnum_tcnum PRIVATE ${cuda_sources})
target_link_libraries(tcnum_tcnum PRIVATE ${CMAKE_DL_LIBS})
