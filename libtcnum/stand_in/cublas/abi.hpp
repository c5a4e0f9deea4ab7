// The numbers of cublas_api.h and library_types.h, which are the same in CUDA 12 and 13.
#pragma once

#include <cstdint>

namespace tcnum::detail::cublas {

enum class Status : std::int32_t {
  success = 0,
  not_initialized = 1,
  alloc_failed = 3,
  invalid_value = 7,
  arch_mismatch = 8,
  mapping_error = 11,
  execution_failed = 13,
  internal_error = 14,
  not_supported = 15,
  license_error = 16,
};

/// cublasOperation_t.
enum class Op : std::int32_t { none, transpose, adjoint };

/// cudaDataType. There are more.
enum class DataType : std::int32_t {
  unset = -1,
  r32f = 0,
  r64f = 1,
  r16f = 2,
  r8i = 3,
  c32f = 4,
  c64f = 5,
  r32i = 10,
  r16bf = 14,
  r8f_e4m3 = 28,
  r8f_e5m2 = 29,
  r4f_e2m1 = 33,
};

/// cublasComputeType_t.
enum class Compute : std::int32_t {
  in_16f = 64,
  in_16f_pedantic = 65,
  in_32f = 68,
  in_32f_pedantic = 69,
  in_64f = 70,
  in_64f_pedantic = 71,
  in_32i = 72,
  in_32i_pedantic = 73,
  fast_16f = 74,
  fast_16bf = 75,
  fast_tf32 = 77,
  emulated_bf16x9 = 78,
  emulated_fixed_point = 79,
};

/// cublasMath_t. The lowest two bits hold one of the first four, and the rest are flags.
namespace math {
inline constexpr int usual = 0;
inline constexpr int tensor_op = 1;
inline constexpr int pedantic = 2;
inline constexpr int tensor_f32 = 3;
inline constexpr int kind_mask = 3;
inline constexpr int bf16x9 = 4;
inline constexpr int fixed_point = 8;
inline constexpr int wide_reduction = 16;
}  // namespace math

/// cublasGemmAlgo_t.
inline constexpr int default_algorithm = -1;
inline constexpr int default_tensor_algorithm = 99;

/// cublasPointerMode_t, and cublasLtPointerMode_t, which has more.
enum class PointerMode : std::int32_t { host, device };

/// cublasEmulationStrategy_t.
enum class Strategy : std::int32_t { unset, performant, eager };

}  // namespace tcnum::detail::cublas

/// Applies `DEFINE(Integer, suffix, ...)` for the names that take 32-bit integers, and for those that
/// take 64.
#define TCNUM_BOTH_WIDTHS(DEFINE, ...) DEFINE(int, , __VA_ARGS__) DEFINE(std::int64_t, _64, __VA_ARGS__)
