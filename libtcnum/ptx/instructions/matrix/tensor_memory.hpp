// The tensor memory of a block, which tcgen05's products accumulate in.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

/// A lane of tensor memory is a row of words, and has nothing to do with a lane of a warp.
struct TensorAddress {
  int lane = 0;
  int column = 0;

  static TensorAddress of(std::uint64_t word) {
    return {static_cast<int>(word >> 16 & 0xFFFF), static_cast<int>(word & 0xFFFF)};
  }
  TensorAddress on(int lanes, int columns) const { return {lane + lanes, column + columns}; }
};

class TensorMemory {
 public:
  static constexpr int lanes = 128;
  static constexpr int columns = 512;

  /// The first column, or nothing if so many are not free. Unwritten floats are NaNs.
  std::optional<int> allocate(std::uint32_t count);
  void free(int first, std::uint32_t count);
  bool is_in_use() const { return allocated_ != 0; }
  void relinquish() { may_allocate_ = false; }

  enum class Use : std::uint8_t { read, write };
  /// Words along a lane, for an asynchronous operation that is done at `epoch`. Such operations run in order.
  std::span<std::uint32_t> for_queue(const TensorAddress& first, int count, Use use, const Epoch& epoch);
  /// A word for tcgen05.ld or tcgen05.st, which must know that the operations on it are done.
  std::uint32_t& for_warp(const TensorAddress& at, Use use, const Clock& knows);

 private:
  /// Columns are allocated in such units, and accesses are followed for so many lanes at once.
  static constexpr int unit = 32;
  static constexpr int watched_lanes = 16;

  struct LastUses {
    Epoch read{0, 0};
    Epoch write{0, 0};
  };

  static std::uint32_t units_of(int first, int count) {
    return (2U << (first + count - 1) / unit) - (1U << first / unit);
  }
  void check(const TensorAddress& first, int count) const;

  std::vector<std::uint32_t> words_ = std::vector<std::uint32_t>(std::size_t{lanes} * columns, ~0U);
  std::vector<LastUses> uses_ = std::vector<LastUses>(std::size_t{lanes} / watched_lanes * columns);
  std::uint32_t allocated_ = 0;  ///< A bit for each unit.
  bool may_allocate_ = true;
};

/// Refuses any card that has no tensor memory.
void require_tensor_memory(const Decoder& in);
/// How many blocks an instruction serves: 1, or 2 for a pair of neighbours in a cluster.
int take_block_count(Decoder& in);

}  // namespace tcnum::ptx::detail
