find_package(nlohmann_json 3.10 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TCNUM_MPFR REQUIRED IMPORTED_TARGET GLOBAL mpfr gmp)
pkg_check_modules(TCNUM_ZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tcnum_add_component(io STATIC ${sources})
target_link_libraries(tcnum_io
  PUBLIC tcnum::analysis
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::TCNUM_MPFR PkgConfig::TCNUM_ZIP)
