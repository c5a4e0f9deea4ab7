# Finds what the chosen parts need, and names all that is missing in one message.
include(CheckCXXSourceCompiles)
set(missing "")

function(tcnum_check_compiler)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles([[
    #include <bit>
    #include <charconv>
    #include <span>
    int main() {
      char text[32];
      const auto end = std::to_chars(text, text + 32, std::bit_cast<double>(1ULL)).ptr;
      return static_cast<int>(static_cast<__int128>(std::span(text, end).size()));
    }]] TCNUM_COMPILER_WORKS)
endfunction()

tcnum_check_compiler()
if(NOT TCNUM_COMPILER_WORKS)
  unset(TCNUM_COMPILER_WORKS CACHE)
  list(APPEND missing "a compiler with C++20 and 128-bit integers, such as GCC 12 (this is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION})")
endif()

macro(tcnum_require package version description)
  find_package(${package} ${version} CONFIG QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND missing "${description}")
  endif()
endmacro()

macro(tcnum_require_modules prefix)
  if(PkgConfig_FOUND)
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET GLOBAL ${ARGN})
  endif()
  if(NOT ${prefix}_FOUND)
    string(JOIN ", " modules ${ARGN})
    list(APPEND missing "pkg-config with all of ${modules}")
  endif()
endmacro()

# Highway has a CMake package from 1.0.4 on, and Debian added one to its 1.0.3.
tcnum_require(hwy 1.0.3 "Highway 1.0.4 or later, or Debian's 1.0.3")
if(TCNUM_BUILD_COMPONENTS)
  find_package(PkgConfig QUIET)
  tcnum_require(nlohmann_json 3.10 "nlohmann/json 3.10 or later")
  tcnum_require_modules(TCNUM_MPFR mpfr gmp)
  tcnum_require_modules(TCNUM_FILES libzip zlib)
  include(${CMAKE_CURRENT_LIST_DIR}/Matio.cmake)
  if(NOT TARGET tcnum::matio)
    list(APPEND missing matio)
  endif()
  # It is part of glibc, but a library of its own in conda and on macOS.
  find_package(Iconv QUIET)
  if(NOT Iconv_FOUND)
    list(APPEND missing iconv)
  endif()
endif()
if(TCNUM_BUILD_EMULATE)
  tcnum_require_modules(TCNUM_FATBIN libzstd liblz4 zlib)
endif()
if(TCNUM_BUILD_CLI)
  tcnum_require(CLI11 2.1 "CLI11 2.1 or later")
  tcnum_require(fmt 8 "fmt 8 or later")
endif()

if(missing)
  list(JOIN missing "\n  " missing)
  message(FATAL_ERROR "tcnum needs these, which are missing or too old:\n  ${missing}\n"
    "environment.yml has them all and needs no root. With that conda environment active, build in a fresh folder:\n"
    "  conda env create --file environment.yml && conda activate tcnum\n")
endif()
find_package(Threads REQUIRED)
