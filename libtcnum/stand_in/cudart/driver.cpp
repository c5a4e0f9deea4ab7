// The little of the driver that programs on the runtime use. This library is also their libcuda.so.1.
#include <dlfcn.h>
#include <execinfo.h>

#include <cstring>
#include <filesystem>

#include "stand_in/cudart/status.hpp"
#include "tcnum/tensor_map.hpp"

namespace tcnum::detail::cudart {
namespace {

/// Null if this library has none of that name.
void* own_function(const std::string& name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return name.starts_with("cu") ? dlsym(library, name.c_str()) : nullptr;
}

bool is_nvidias(const std::string& file) {
  return std::ranges::any_of(std::array{"libcu", "libnccl", "libnpp", "libnv"},
                             [&](const char* start) { return file.starts_with(start); });
}

/// Only NVIDIA's own code asks for the driver's private tables, so a call has got past the stand-in. The
/// stack shows which.
void report_escape() {
  std::array<void*, 64> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  Dl_info own{};
  dladdr(frames[0], &own);
  std::string function;
  std::string caller;
  for (void* const frame : std::span(frames.data(), depth)) {
    Dl_info place{};
    if (dladdr(frame, &place) == 0 || place.dli_fbase == own.dli_fbase) continue;
    const std::string file = std::filesystem::path(place.dli_fname).filename();
    if (is_nvidias(file)) {
      function = place.dli_sname != nullptr ? place.dli_sname : file;
    } else if (caller.empty() && !file.starts_with("libc.") && !file.starts_with("libpthread.")) {
      caller = file;
      break;
    }
  }
  if (!function.empty()) return stand_in::report_lack(function);
  stand_in::report_failure(concat(caller,
                                  " has CUDA's runtime linked into it, where it cannot be replaced; link it "
                                  "with `nvcc -cudart shared`, or set CMAKE_CUDA_RUNTIME_LIBRARY to Shared"));
}

/// The address of the one context.
char primary_context;

}  // namespace

TCNUM_ENTRY Status cuGetExportTable(const void** /*table*/, const void* /*key*/) {
  report_escape();
  return Status::not_supported;
}

TCNUM_ENTRY Status cuGetProcAddress_v2(const char* name, void** place, int /*version*/,
                                       std::uint64_t /*flags*/, int* outcome) {
  return serve([&] {
    require(name != nullptr);
    void* const later = own_function(concat(name, "_v2"));
    give(place, later != nullptr ? later : own_function(name));
    if (outcome != nullptr) *outcome = *place == nullptr ? 1 : 0;
  });
}
TCNUM_ENTRY Status cudaGetDriverEntryPointByVersion(const char* name, void** place, int version,
                                                    std::uint64_t flags, int* outcome) {
  return cuGetProcAddress_v2(name, place, version, flags, outcome);
}
TCNUM_ENTRY Status cudaGetDriverEntryPoint(const char* name, void** place, std::uint64_t flags,
                                           int* outcome) {
  return cuGetProcAddress_v2(name, place, 0, flags, outcome);
}

TCNUM_ENTRY Status cuDeviceGet(int* place, int ordinal) {
  return serve([&] {
    require(ordinal == 0, Status::invalid_device);
    give(place, 0);
  });
}
TCNUM_ENTRY Status cuCtxGetCurrent(void** place) {
  return serve([&] { give(place, &primary_context); });
}
TCNUM_ENTRY Status cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* is_active) {
  return serve([&] {
    give(flags, 0);
    give(is_active, 1);
  });
}

TCNUM_ENTRY Status cuTensorMapEncodeTiled(void* place, int element, std::uint32_t rank, const void* address,
                                          const std::uint64_t* shape, const std::uint64_t* strides,
                                          const std::uint32_t* box, const std::uint32_t* element_strides,
                                          int interleave, int swizzle, int /*promotion*/, int fill) {
  using Tensor = ptx::TiledTensor;
  const auto is_code = [](int value) { return value >= 0 && value < 256; };
  return serve([&] {
    require(place != nullptr && rank >= 1 && rank <= 5 && shape != nullptr && box != nullptr &&
            element_strides != nullptr && (strides != nullptr || rank == 1));
    require(is_code(element) && is_code(interleave) && is_code(swizzle));
    try {
      const ptx::TensorMap map = ptx::encode_tensor_map({static_cast<Tensor::Element>(element),
                                                         address,
                                                         {shape, shape + rank},
                                                         {strides, strides + rank - 1},
                                                         {box, box + rank},
                                                         {element_strides, element_strides + rank},
                                                         static_cast<Tensor::Interleave>(interleave),
                                                         static_cast<Tensor::Swizzle>(swizzle),
                                                         fill == 1});
      std::memcpy(place, &map, sizeof map);
    } catch (const Error& error) {
      stand_in::report_failure(concat("cuTensorMapEncodeTiled: ", error.what()));
      throw Refusal(Status::invalid_value);
    }
  });
}

/// For the calls that only advise, which aliases.ld lists.
TCNUM_ENTRY Status cuInit() { return Status::success; }

}  // namespace tcnum::detail::cudart
