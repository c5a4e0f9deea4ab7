find_package(PkgConfig REQUIRED)
pkg_check_modules(TCNUM_MPFR REQUIRED IMPORTED_TARGET GLOBAL mpfr gmp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tcnum_add_component(analysis STATIC ${sources})
target_link_libraries(tcnum_analysis PUBLIC tcnum::tcnum PRIVATE PkgConfig::TCNUM_MPFR)
