// The part of a tensor that one instruction copies.
#pragma once

#include "ptx/instructions/async/descriptor.hpp"
#include "ptx/instructions/async/reduction.hpp"

namespace tcnum::ptx::detail {

/// It moves in two steps, by way of an *image*: its rows in order, as they would lie in shared memory without
/// a swizzle.
class Box {
 public:
  using Coordinates = std::array<std::int32_t, most_dimensions>;
  /// A load or a store takes a box at the coordinates. With `four_rows`, they are a column and four rows.
  enum class Mode : std::uint8_t { tile, four_rows };

  static constexpr std::uint32_t alignment = 128;

  /// Throws a Fault if a card would.
  Box(const Descriptor& map, Mode mode, const Coordinates& start, Warp& warp);

  /// What a barrier counts.
  std::uint32_t bytes() const { return rows_ * row_bytes_; }

  void read_global();
  void write_shared(const SharedPlace& place, const Accessor& by);

  void read_shared(const SharedPlace& place, const Accessor& by);
  void write_global(const std::optional<Reducer>& reducer);

 private:
  void for_each_row(const auto& action) const;
  void for_each_stretch(std::uint32_t address, const auto& action) const;
  std::uint32_t swizzled(std::uint32_t address) const;

  const Descriptor& map_;
  Mode mode_;
  Coordinates start_;
  Warp& warp_;
  std::vector<std::byte>& image_;
  std::vector<std::byte>& shuffled_;

  std::array<std::uint32_t, most_dimensions> counts_{};
  std::uint32_t rows_ = 1;
  std::uint32_t row_bytes_ = 0;  ///< In global memory.
  std::uint32_t pitch_ = 0;      ///< From row to row of the image.
  // The bytes of a row that lie within the tensor, and where the first of them lies in the tensor's row.
  std::uint32_t first_ = 0;
  std::uint32_t size_ = 0;
  std::uint64_t column_ = 0;
};

}  // namespace tcnum::ptx::detail
