// An operand of wgmma or tcgen05 in shared memory, as its descriptor lays it out.
#pragma once

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

/// A *line* is a row of A or a column of B. Memory is read in *chunks* of 16 bytes.
class SharedMatrix {
 public:
  static SharedMatrix of_wgmma(std::uint64_t descriptor);
  static SharedMatrix of_tcgen05(std::uint64_t descriptor);

  struct Request {
    Format format;
    int length = 0;              ///< Of a line, in elements of whole bytes.
    bool is_transposed = false;  ///< Neighbours in memory belong to neighbouring lines.
    int packed_bits = 0;         ///< If set, 16 codes of so many bits lie at the start of each chunk.

    std::size_t bytes(int lines) const { return static_cast<std::size_t>(lines) * length * format.bytes(); }
    MatrixView view(const std::byte* tile, int lines) const {
      return tcnum::view(tile, lines, length, format);
    }
  };

  /// Copies `lines` from `first` on to the rows of a tile, with the elements as registers would hold them.
  void read(SharedMemory& memory, const Accessor& by, const Request& request, int first, int lines,
            std::byte* tile) const;

 private:
  SharedMatrix(std::uint64_t descriptor, std::uint32_t swizzle_bytes, std::uint32_t unit_bytes);

  std::uint32_t swizzled(std::uint32_t offset) const;
  std::uint32_t along_k(std::uint32_t line, std::uint32_t k_byte) const;
  std::uint32_t across_lines(std::uint32_t line_byte, std::uint32_t k) const;

  std::uint32_t start_;
  std::uint32_t leading_;
  std::uint32_t stride_;
  std::uint32_t base_offset_;
  std::uint32_t width_;  ///< Of a row of the swizzle's pattern, in bytes. 16 means no swizzle.
  std::uint32_t unit_;   ///< The bytes that the swizzle keeps together.
};

/// Changes the sign of each of a tile's elements.
void negate_tile(std::span<std::byte> tile, const Format& format, int elements_per_byte = 1);

}  // namespace tcnum::ptx::detail
