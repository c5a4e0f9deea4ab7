#include "stand_in/cublas/version.hpp"

#include <dlfcn.h>

#include <array>

#include "stand_in/cublas/status.hpp"

namespace tcnum::detail::cublas {

TCNUM_ENTRY std::size_t cublasLtGetVersion();

namespace {

constexpr std::size_t measured_version = 130100;

/// NVIDIA's function needs no GPU.
std::size_t find_version() {
  for (const char* const file : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
    void* const library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const auto ask = reinterpret_cast<std::size_t (*)()>(dlsym(library, "cublasLtGetVersion"));
    if (ask != nullptr && ask != cublasLtGetVersion) return ask();
  }
  return measured_version;
}

/// In the order of libraryPropertyType.
std::array<int, 3> version_parts() {
  const int version = static_cast<int>(cublasLtGetVersion());
  return {version / 10000, version / 100 % 100, version % 100};
}

}  // namespace

const std::string& version_text() {
  static const std::string* const text = new std::string(join(version_parts(), "."));
  return *text;
}

TCNUM_ENTRY std::size_t cublasLtGetVersion() {
  static const std::size_t version = find_version();
  return version;
}

TCNUM_ENTRY Status cublasGetVersion_v2(void* /*handle*/, int* place) {
  return serve(__func__, [&] { target_of(place) = static_cast<int>(cublasLtGetVersion()); });
}

TCNUM_ENTRY Status cublasGetProperty(unsigned part, int* place) {
  return serve(__func__, [&] {
    require(part < 3);
    target_of(place) = version_parts()[part];
  });
}

TCNUM_ENTRY std::size_t cublasGetCudartVersion() {
  return static_cast<std::size_t>(version_parts()[0]) * 1000;
}

}  // namespace tcnum::detail::cublas
