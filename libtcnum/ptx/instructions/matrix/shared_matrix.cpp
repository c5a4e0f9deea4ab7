// The "canonical layouts" of the PTX ISA.
#include "ptx/instructions/matrix/shared_matrix.hpp"

#include "ops/gemm/packed_operands.hpp"
#include "ptx/instructions/matrix/layout.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr std::uint32_t shared_chunk = 16;

/// A field of a descriptor, which counts chunks.
std::uint32_t descriptor_bytes(std::uint64_t descriptor, int shift) {
  return static_cast<std::uint32_t>(descriptor >> shift & 0x3FFF) * shared_chunk;
}

int register_shift(const Format& format) { return format == e2m1 ? tcnum::detail::lone_fp4_shift : 0; }

template <std::size_t bytes>
void deal_to_lines(const std::byte* chunk, int count, std::byte* to, std::size_t line_bytes) {
  for (int n = 0; n < count; ++n) std::memcpy(to + n * line_bytes, chunk + n * bytes, bytes);
}

}  // namespace

SharedMatrix::SharedMatrix(std::uint64_t descriptor, std::uint32_t swizzle_bytes, std::uint32_t unit_bytes)
    : start_(descriptor_bytes(descriptor, 0)),
      leading_(descriptor_bytes(descriptor, 16)),
      stride_(descriptor_bytes(descriptor, 32)),
      base_offset_(descriptor >> 49 & 7),
      width_(swizzle_bytes),
      unit_(unit_bytes) {}

SharedMatrix SharedMatrix::of_wgmma(std::uint64_t descriptor) {
  constexpr std::array<std::uint32_t, 4> widths{16, 128, 64, 32};
  return {descriptor, widths[descriptor >> 62], shared_chunk};
}

SharedMatrix SharedMatrix::of_tcgen05(std::uint64_t descriptor) {
  const auto mode = static_cast<int>(descriptor >> 61);
  if ((descriptor >> 46 & 7) != 1)
    fault(FaultKind::misuse, "has a descriptor whose bits 46 to 48 are not 0b001");
  if ((descriptor >> 52 & 1) != 0)
    fault(FaultKind::misuse, "has a descriptor with an absolute leading address, which is not supported");
  if (mode == 1) return {descriptor, 128, 2 * shared_chunk};
  if (mode % 2 == 1) fault(FaultKind::misuse, "has a descriptor with the invalid swizzle mode ", mode);
  return of_wgmma(descriptor);
}

/// The number of each 128 bytes permutes the units within a row of the pattern.
std::uint32_t SharedMatrix::swizzled(std::uint32_t offset) const {
  const std::uint32_t address = start_ + offset;
  return address ^ ((address / 128 - base_offset_) * unit_ & (width_ - 1));
}

std::uint32_t SharedMatrix::along_k(std::uint32_t line, std::uint32_t k_byte) const {
  return swizzled(line / 8 * stride_ + line % 8 * width_ + (k_byte >> std::countr_zero(width_)) * leading_ +
                  (k_byte & (width_ - 1)));
}

std::uint32_t SharedMatrix::across_lines(std::uint32_t line_byte, std::uint32_t k) const {
  const auto [line_step, k_step] =
      width_ == shared_chunk ? std::pair(stride_, leading_) : std::pair(leading_, stride_);
  const int depth_bits = unit_ == shared_chunk ? 3 : 2;
  return swizzled((line_byte >> std::countr_zero(width_)) * line_step + (line_byte & (width_ - 1)) +
                  (k >> depth_bits) * k_step + (k & ((1 << depth_bits) - 1)) * width_);
}

void SharedMatrix::read(SharedMemory& memory, const Accessor& by, const Request& request, int first,
                        int lines, std::byte* tile) const {
  const int element_bytes = request.format.bytes();
  const int line_bytes = request.length * element_bytes;
  const auto read_chunk = [&](std::uint32_t address, std::byte* to) {
    if (request.packed_bits == 0) {
      std::memcpy(to, memory.read(address, shared_chunk, by).data(), shared_chunk);
      return;
    }
    const std::span<std::byte, shared_chunk> chunk(to, shared_chunk);
    std::ranges::copy(memory.read(address, 2 * request.packed_bits, by), to);
    spread_codes(chunk, request.packed_bits);
    for (std::byte& code : chunk) code <<= register_shift(request.format);
  };
  if (!request.is_transposed) {
    for (int line = first; line < first + lines; ++line) {
      for (int byte = 0; byte < line_bytes; byte += shared_chunk, tile += shared_chunk)
        read_chunk(along_k(line, byte), tile);
    }
    return;
  }
  const auto deal = element_bytes == 1   ? deal_to_lines<1>
                    : element_bytes == 2 ? deal_to_lines<2>
                                         : deal_to_lines<4>;
  const int per_chunk = static_cast<int>(shared_chunk) / element_bytes;
  for (int line = 0; line < lines; line += per_chunk) {
    for (int k = 0; k < request.length; ++k) {
      std::array<std::byte, shared_chunk> chunk{};
      read_chunk(across_lines((first + line) * element_bytes, k), chunk.data());
      deal(chunk.data(), std::min(per_chunk, lines - line),
           tile + Index{line} * line_bytes + Index{k} * element_bytes, line_bytes);
    }
  }
}

void negate_tile(std::span<std::byte> tile, const Format& format, int elements_per_byte) {
  const std::size_t bytes = format.bytes();
  const auto sign = format.sign_mask() >> 8 * (bytes - 1);
  const auto signs =
      static_cast<std::byte>(elements_per_byte == 2 ? sign * 0x11 : sign << register_shift(format));
  for (std::size_t top = bytes - 1; top < tile.size(); top += bytes) tile[top] ^= signs;
}

}  // namespace tcnum::ptx::detail
