file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tcnum_cli ${sources})
tcnum_configure_target(tcnum_cli)
set_target_properties(tcnum_cli PROPERTIES OUTPUT_NAME tcnum RUNTIME_OUTPUT_DIRECTORY ${tcnum_BINARY_DIR}/bin)
target_include_directories(tcnum_cli PRIVATE .)
target_compile_definitions(tcnum_cli PRIVATE TCNUM_VERSION="${tcnum_VERSION}")
set_source_files_properties(commands/process.cpp PROPERTIES COMPILE_DEFINITIONS TCNUM_PRELOAD_FOLDER="${TCNUM_PRELOAD_FOLDER}")
if(TCNUM_BUILD_BLAS)
  add_dependencies(tcnum_cli tcnum_blas tcnum_blas64)
endif()
if(TCNUM_BUILD_EMULATE)
  add_dependencies(tcnum_cli tcnum_cuda)
endif()
# The time is spent in the library, so optimising the command would only lengthen the build.
target_compile_options(tcnum_cli PRIVATE -O0)
# A system's compiled fmt links only with that system's C++ library, and the header with any.
target_link_libraries(tcnum_cli PRIVATE
  tcnum::io tcnum::analysis tcnum::hardware tcnum::ptx CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_custom_target(catalog_page
  COMMAND ${CMAKE_COMMAND} -DTCNUM=$<TARGET_FILE:tcnum_cli> -DPAGE=${tcnum_SOURCE_DIR}/docs/reference/catalog.md -DUPDATE=ON
          -P ${CMAKE_CURRENT_SOURCE_DIR}/CatalogPage.cmake
  COMMENT "Writing the tables of docs/reference/catalog.md")
