# libtcnum_blas, and libtcnum_blas64, whose plain names take 64-bit integers. Each holds its own copy of the core and
# exports none of it, so that it can be preloaded into any program.
file(GLOB sources CONFIGURE_DEPENDS stand_in/blas/*.cpp)
list(FILTER sources EXCLUDE REGEX "/entries\\.cpp$")
tcnum_add_component(blas_objects OBJECT ${sources})

foreach(width 32 64)
  string(REPLACE 32 "" name blas${width})
  tcnum_add_component(${name} SHARED stand_in/blas/entries.cpp $<TARGET_OBJECTS:tcnum_blas_objects>)
  # The entries only pass their arguments on, so optimising their hundreds would only lengthen the build.
  target_compile_options(tcnum_${name} PRIVATE -O0)
  target_compile_definitions(tcnum_${name} PRIVATE TCNUM_BLAS_INTEGER=std::int${width}_t)
  target_link_libraries(tcnum_${name} PRIVATE tcnum::tcnum)
  target_link_options(tcnum_${name} PRIVATE
    LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
  # A program that calls only LAPACK names no routine of this library, and the linker would leave it out.
  target_link_options(tcnum_${name} INTERFACE LINKER:--no-as-needed)
  set_target_properties(tcnum_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${tcnum_BINARY_DIR}/bin/${TCNUM_PRELOAD_FOLDER})
endforeach()
