# The module tcnum, as tcnum::fortran.
add_library(tcnum_fortran STATIC tcnum.f90)
add_library(tcnum::fortran ALIAS tcnum_fortran)
set_target_properties(tcnum_fortran PROPERTIES
  EXPORT_NAME fortran POSITION_INDEPENDENT_CODE ON Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules)
target_include_directories(tcnum_fortran INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/modules> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tcnum_fortran PUBLIC tcnum::shared)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/modules/tcnum.mod TYPE INCLUDE)
