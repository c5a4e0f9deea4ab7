# Defines tcnum::matio, if that library is found. Its pkg-config file serves only as a hint, because conda's
# requires one for HDF5 that conda does not have.
if(PKG_CONFIG_FOUND)
  pkg_check_modules(TCNUM_MATIO_HINT QUIET matio)
endif()
find_path(TCNUM_MATIO_INCLUDE matio.h HINTS ${TCNUM_MATIO_HINT_INCLUDEDIR} ${TCNUM_FILES_INCLUDE_DIRS})
find_library(TCNUM_MATIO_LIBRARY matio HINTS ${TCNUM_MATIO_HINT_LIBDIR} ${TCNUM_FILES_LIBRARY_DIRS})
mark_as_advanced(TCNUM_MATIO_INCLUDE TCNUM_MATIO_LIBRARY)

if(TCNUM_MATIO_INCLUDE AND TCNUM_MATIO_LIBRARY AND NOT TARGET tcnum::matio)
  add_library(tcnum::matio UNKNOWN IMPORTED GLOBAL)
  set_target_properties(tcnum::matio PROPERTIES
    IMPORTED_LOCATION ${TCNUM_MATIO_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${TCNUM_MATIO_INCLUDE})
endif()
