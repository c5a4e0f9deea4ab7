// What a program tells cublasLt of a product. It may keep these in memory of its own, so each is plain data,
// and no larger than NVIDIA's.
#pragma once

#include "stand_in/cublas/handle.hpp"

namespace tcnum::detail::cublas {

struct LtLayout {
  enum class Order : std::int32_t { by_columns, by_rows };

  DataType type = DataType::r32f;
  Order order = Order::by_columns;
  Index rows = 0;
  Index columns = 0;
  Index leading = 0;
  Index stride = 0;
  std::int32_t batches = 1;
  std::int32_t is_list = 0;
};

/// cublasLtMatmulMatrixScale_t.
enum class ScaleMode : std::int32_t {
  tensor,
  blocks_of_16,
  blocks_of_32,
  lines,
  blocks_of_128,
  tiles_of_128
};

struct LtOperation {
  /// The flags of cublasLtEpilogue_t that are emulated.
  static constexpr std::uint32_t plain = 1, relu = 2, biased = 4, gelu = 32;

  Compute compute = Compute::in_32f;
  DataType factors = DataType::r32f;
  PointerMode pointer_mode = PointerMode::host;
  Op a_op = Op::none;
  Op b_op = Op::none;
  std::int32_t fill = 2;
  std::uint32_t epilogue = plain;
  DataType bias_type = DataType::unset;
  const void* bias = nullptr;
  Index bias_stride = 0;
  const void* a_scale = nullptr;
  const void* b_scale = nullptr;
  const void* c_scale = nullptr;
  const void* d_scale = nullptr;
  float* largest = nullptr;
  const EmulationSettings* emulation = nullptr;
  ScaleMode a_scale_mode = ScaleMode::tensor;
  ScaleMode b_scale_mode = ScaleMode::tensor;
  std::int32_t multiprocessors = 0;
  std::int8_t fast_accumulation = 0;
};

struct LtPreference {
  /// The flags of cublasLtReductionScheme_t.
  static constexpr std::uint32_t any_reduction = 7, reduction_in_compute_type = 2;

  std::uint64_t workspace = 0;
  std::uint64_t implementations = ~std::uint64_t{0};
  std::uint32_t search_mode = 0;
  std::uint32_t reductions = any_reduction;
  std::uint32_t a_alignment = 256;
  std::uint32_t b_alignment = 256;
  std::uint32_t c_alignment = 256;
  std::uint32_t d_alignment = 256;
  float most_waves = 0;
};

}  // namespace tcnum::detail::cublas
