// Which thread and register hold each element of the operands of NVIDIA's mma and wgmma.
#pragma once

#include <vector>

#include "tcnum/catalog.hpp"

namespace TCNUM_EXPORT tcnum {

/// A place in an operand's tile.
struct TileCell {
  int row = 0;
  int column = 0;

  friend bool operator==(const TileCell&, const TileCell&) = default;
};

/// One operand, as the threads of a warp or a warpgroup share it.
struct Fragment {
  int threads = 0;
  int registers = 0;  ///< Of each thread; 0 if the instruction has no such operand.
  int register_bytes = 4;
  /// What each element holds: every thread's first register, then every thread's second, each from its low
  /// bits up. Several threads may hold the same cell.
  std::vector<TileCell> cells = {};

  int bytes() const { return threads * registers * register_bytes; }
  int elements_per_register() const {
    return cells.empty() ? 0 : static_cast<int>(cells.size()) / (threads * registers);
  }
  /// What an element of the register `index` holds. Throws if any of the three is out of range.
  TileCell at(int thread, int index, int element = 0) const;
};

struct Fragments {
  /// The outputs of one instruction. f16 m8n8k4 makes four products, which are laid two by two.
  int tile_rows = 0;
  int tile_columns = 0;
  /// Where a byte of A or B holds several elements, the earliest k lies lowest and a cell counts bytes of k.
  /// FP6 lies low in a byte of its own, and FP4, if it has one, in bits 2 to 5.
  int elements_per_byte = 1;
  Fragment a = {};  ///< Of a sparse form, the stored elements.
  Fragment b = {};  ///< wgmma reads B from shared memory: a register of 32 threads is then a core matrix.
  Fragment c = {};
  Fragment d = {};
  Fragment metadata = {};  ///< Of a sparse form, with selector 0. A cell is a byte of a row's indices.
  Fragment a_scale = {};   ///< With selectors 0, as is the next.
  Fragment b_scale = {};
};

/// Throws for any instruction but mma, mma.sp, wgmma and wgmma.sp. PTX leaves wmma's layouts unspecified.
/// The reference stays valid until the program ends.
const Fragments& fragments_of(const Instruction& instruction);

}  // namespace tcnum
