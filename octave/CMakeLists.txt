# The archive that Octave's `pkg install` takes. It is compiled there, against the installed libtcnum_full.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tcnum)
set(archive ${CMAKE_CURRENT_BINARY_DIR}/tcnum-octave.tar.gz)
string(TIMESTAMP today %Y-%m-%d UTC)
configure_file(DESCRIPTION.in DESCRIPTION @ONLY)
file(GLOB_RECURSE files CONFIGURE_DEPENDS inst/* src/*)
add_custom_command(OUTPUT ${archive}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${package}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/inst ${package}/inst
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/src ${package}/src
  COMMAND ${CMAKE_COMMAND} -E copy DESCRIPTION ${package}
  COMMAND ${CMAKE_COMMAND} -E copy ${tcnum_SOURCE_DIR}/LICENSE ${package}/COPYING
  COMMAND ${CMAKE_COMMAND} -E tar czf ${archive} tcnum
  DEPENDS ${files} ${CMAKE_CURRENT_BINARY_DIR}/DESCRIPTION)
add_custom_target(tcnum_octave ALL DEPENDS ${archive})
install(FILES ${archive} DESTINATION ${CMAKE_INSTALL_DATADIR}/tcnum)
