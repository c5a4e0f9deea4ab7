// Moves elements between a warp's registers and the tiles that the engine takes, as a Fragment says.
#pragma once

#include "ptx/machine/machine.hpp"
#include "tcnum/fragment.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::ptx::detail {

/// Room for the tile of any operand that one warp holds.
struct alignas(64) TileRoom {  // NOLINT(cppcoreguidelines-pro-type-member-init): it is written before use.
  std::array<std::byte, 2048> bytes;
};

/// Copies registers one after another, in the order of a Fragment's cells.
void copy_registers(const Warp& warp, std::span<const Operand> registers, std::byte* to);
void fill_registers(Warp& warp, std::span<const Operand> registers, const std::byte* from);

/// The first warp's share of A, B, the metadata or the scales, as a tile whose rows run along k.
class OperandLayout {
 public:
  OperandLayout() = default;
  /// A selector shifts the threads and the bytes that are read.
  OperandLayout(const Fragment& fragment, const Format& format, Side side, int threads_on = 0,
                int bytes_on = 0);

  std::size_t bytes() const { return sources_.size() * run_bytes_; }
  /// The tile of these registers, which is written to `to`.
  MatrixView gather(const Warp& warp, std::span<const Operand> registers, std::byte* to) const;

 private:
  MatrixView tile_;
  std::size_t run_bytes_ = 0;           ///< So many neighbours in the tile are neighbours in a register.
  std::vector<std::uint16_t> sources_;  ///< Where each run of the tile starts in the registers, in bytes.
};

/// How many threads of each four hold different cells. A selector chooses among such sets.
int threads_selected(const Fragment& fragment);

/// The first warp's share of C or D, as the engine's sums.
class SumLayout {
 public:
  /// `repeats` of the fragment lie side by side, each in the next registers.
  SumLayout(const Fragment& fragment, const Format& format, int repeats = 1);

  int size() const { return static_cast<int>(places_.size()); }
  void gather(const Warp& warp, std::span<const Operand> registers, double* sums) const;
  void scatter(const double* sums, std::span<const Operand> registers, Warp& warp) const;

 private:
  Format format_;
  std::vector<std::uint16_t> places_;  ///< Of each element of the registers, among the sums.
  /// Where each 8 sums start, if the 32-bit elements of every two registers, taken in turn, make such runs.
  std::vector<std::uint16_t> runs_;
};

/// Exact conversions of codes that follow each other in memory. Those of f16 may each have a word, if
/// `spacing` is 4.
void widen_sums(const Format& format, const std::byte* codes, int count, double* sums, int spacing = 0);
void narrow_sums(const double* sums, int count, const Format& format, std::byte* codes, int spacing = 0);

/// Gives each of 16 codes of `bits`, which lie packed at the start of 16 bytes, the low bits of a byte.
void spread_codes(std::span<std::byte, 16> bytes, int bits);

}  // namespace tcnum::ptx::detail
