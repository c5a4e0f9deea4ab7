// What a program sets once for many calls.
#pragma once

#include <optional>

#include "stand_in/cublas/status.hpp"

namespace tcnum::detail::cublas {

/// Of wide formats on narrow units. It is also cublasLt's descriptor of that.
struct EmulationSettings {
  Strategy strategy = Strategy::unset;
  std::int32_t special_values = 0xFFFF;
  std::int32_t is_fixed = 0;
  std::int32_t most_bits = 0;  ///< 0 leaves it to the library.
  std::int32_t bit_offset = 0;
  std::int32_t* reported_bits = nullptr;
};

/// It serves cublasLt too, which reads none of it.
struct Handle {
  void* stream = nullptr;
  PointerMode pointer_mode = PointerMode::host;
  int allows_atomics = 0;
  int math_mode = math::usual;
  int multiprocessors = 0;                    ///< 0 means all.
  std::optional<std::size_t> workspace = {};  ///< In bytes, if the program gave one.
  EmulationSettings emulation = {};
};

inline Handle& handle_at(Handle* handle) {
  require(handle != nullptr, Status::not_initialized);
  return *handle;
}

}  // namespace tcnum::detail::cublas
