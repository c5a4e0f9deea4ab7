#include "stand_in/cublas/handle.hpp"

namespace tcnum::detail::cublas {

TCNUM_ENTRY Status cublasCreate_v2(Handle** place) {
  return serve(__func__, [&] {
    stand_in::emulated_gpu();
    Handle*& handle = target_of(place);
    handle = new Handle();
  });
}

TCNUM_ENTRY Status cublasDestroy_v2(Handle* handle) {
  return serve(__func__, [&] { delete &handle_at(handle); });
}

TCNUM_ENTRY Status cublasSetWorkspace_v2(Handle* handle, void* workspace, std::size_t bytes) {
  return serve(__func__, [&] {
    require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0);
    handle_at(handle).workspace = workspace == nullptr ? 0 : bytes;
  });
}

/// As in cuBLAS, this brings back the default workspace.
TCNUM_ENTRY Status cublasSetStream_v2(Handle* handle, void* stream) {
  return serve(__func__, [&] {
    handle_at(handle).stream = stream;
    handle->workspace.reset();
  });
}

TCNUM_ENTRY Status cublasGetStream_v2(Handle* handle, void** place) {
  return serve(__func__, [&] { target_of(place) = handle_at(handle).stream; });
}

#define TCNUM_SETTING(Name, Type, member, is_valid)                               \
  TCNUM_ENTRY Status cublasGet##Name(Handle* handle, Type* place) {               \
    return serve(__func__, [&] { target_of(place) = handle_at(handle).member; }); \
  }                                                                               \
  TCNUM_ENTRY Status cublasSet##Name(Handle* handle, Type value) {                \
    if (handle == nullptr) return Status::not_initialized;                        \
    if (!(is_valid)) return Status::invalid_value;                                \
    handle->member = value;                                                       \
    return Status::success;                                                       \
  }

TCNUM_SETTING(PointerMode_v2, PointerMode, pointer_mode,
              value == PointerMode::host || value == PointerMode::device)
TCNUM_SETTING(AtomicsMode, int, allows_atomics, value == 0 || value == 1)
TCNUM_SETTING(MathMode, int, math_mode, value >= 0 && value < 2 * math::wide_reduction)
TCNUM_SETTING(SmCountTarget, int, multiprocessors, value >= 0)
TCNUM_SETTING(EmulationStrategy, Strategy, emulation.strategy,
              value >= Strategy::unset && value <= Strategy::eager)
TCNUM_SETTING(EmulationSpecialValuesSupport, int, emulation.special_values, value >= 0 && value <= 0xFFFF)
TCNUM_SETTING(FixedPointEmulationMantissaControl, int, emulation.is_fixed, value == 0 || value == 1)
TCNUM_SETTING(FixedPointEmulationMaxMantissaBitCount, int, emulation.most_bits, value >= 0)
TCNUM_SETTING(FixedPointEmulationMantissaBitOffset, int, emulation.bit_offset, true)
TCNUM_SETTING(FixedPointEmulationMantissaBitCountPointer, int*, emulation.reported_bits, true)

/// For the calls that only tune the library or its log, which aliases.ld lists.
TCNUM_ENTRY Status cublasLoggerConfigure() { return Status::success; }

}  // namespace tcnum::detail::cublas
