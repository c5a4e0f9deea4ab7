// The table of instructions. Each file of ptx/instructions has the rows of one family.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

struct Row {
  /// An opcode, perhaps with its first modifiers, such as "add" or "cp.async.bulk". The longest that fits is
  /// taken, and so are those modifiers.
  std::string_view name;
  void (*decode)(Decoder&);
  /// Where rows share a name, the first that takes the operation serves. Null takes any.
  bool (*takes)(const Operation&) = nullptr;
};

using Rows = std::vector<Row>;

/// Those of several families.
Rows joined_rows(std::initializer_list<Rows (*)()> families);

/// Null if there is none.
const Row* find_row(const Operation& operation);

Rows async_rows();
Rows atomic_rows();
Rows barrier_rows();
Rows control_rows();
Rows matrix_rows();
Rows memory_rows();
Rows move_rows();
Rows scalar_rows();
Rows warp_rows();

}  // namespace tcnum::ptx::detail
