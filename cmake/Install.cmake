# The libraries, headers, command, and the files that find_package and pkg-config read.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tcnum)

# Each part has its own export file, so that a program needs only the dependencies of the parts it asks for.
foreach(part tcnum shared ptx analysis io hardware full blas blas64 fortran)
  if(TARGET tcnum_${part})
    install(TARGETS tcnum_${part} EXPORT tcnum-${part})
    install(EXPORT tcnum-${part} NAMESPACE tcnum:: FILE ${part}-targets.cmake DESTINATION ${package_dir})
  endif()
endforeach()
if(TARGET tcnum_cli)
  install(TARGETS tcnum_cli)
endif()
if(TARGET tcnum_cuda)
  install(TARGETS tcnum_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR}/tcnum-cuda)
endif()
install(DIRECTORY include/tcnum TYPE INCLUDE)
# A compiled module serves one compiler, and its source any other.
install(FILES fortran/tcnum.f90 TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

write_basic_package_version_file(tcnum-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tcnum-config.cmake cmake/Matio.cmake ${tcnum_BINARY_DIR}/tcnum-config-version.cmake DESTINATION ${package_dir})

# Relative to the .pc file itself, so that the installation can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(runtime "-lstdc++ -lm -ldl -pthread")

# Writes LIBRARY.pc if that library was built.
function(install_pc library requires libs private_libs)
  if(library STREQUAL "tcnum" OR TARGET ${library})
    configure_file(cmake/tcnum.pc.in ${library}.pc @ONLY)
    install(FILES ${tcnum_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endif()
endfunction()

install_pc(tcnum "" -ltcnum "-lhwy ${runtime}")
install_pc(tcnum_full "" -ltcnum_full "-lhwy ${runtime}")
install_pc(tcnum_blas "" "-Wl,--no-as-needed -ltcnum_blas" "")
install_pc(tcnum_blas64 "" "-Wl,--no-as-needed -ltcnum_blas64" "")
# The components are static, and use parts of the core that libtcnum.so does not export.
install_pc(tcnum_ptx libhwy "-ltcnum_ptx \${libdir}/libtcnum.a -ldl -pthread" "")
install_pc(tcnum_analysis "libhwy mpfr gmp" "-ltcnum_analysis \${libdir}/libtcnum.a -ldl -pthread" "")
install_pc(tcnum_io "tcnum_analysis libzip zlib" "-ltcnum_io -lmatio ${Iconv_LIBRARIES}" "")
install_pc(tcnum_hardware tcnum_io -ltcnum_hardware "")
