// The families of matrix instructions, and what their rows share.
#pragma once

#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {

Rows ldmatrix_rows();
Rows mma_rows();
Rows wmma_rows();
Rows wgmma_rows();
Rows tensor_memory_rows();
Rows tcgen05_rows();

/// A step that all 32 lanes of a warp must take together, as .sync.aligned says.
template <class Body>
void emit_for_whole_warp(Decoder& in, std::vector<Operand> operands, Body body) {
  in.ignore({"sync", "aligned"});
  in.emit(std::move(operands), [body = std::move(body)](Warp& warp, const Step& step) {
      if (warp.active != all_lanes) {
        warp.culprit = std::countr_zero(warp.active);
        fault(FaultKind::misuse, "runs on ", std::popcount(warp.active),
              " lanes of its warp, and needs all 32");
      }
      body(warp, step);
    }).is_aligned = true;
}

/// Some neighbouring operands of a step.
struct OperandRun {
  std::size_t first = 0;
  std::size_t count = 0;

  std::span<const Operand> in(const Step& step) const {
    return std::span(step.operands).subspan(first, count);
  }
};

/// Adds `more` to a step's operands, and says where they are.
inline OperandRun append(std::vector<Operand>& operands, const std::vector<Operand>& more) {
  operands.insert(operands.end(), more.begin(), more.end());
  return {operands.size() - more.size(), more.size()};
}

/// Takes an operand that must be a number from 0 to below `limit`.
int take_selector(Decoder& in, const char* name, int limit);

/// Refuses the instruction on any card but those of these compute capabilities.
void require_between(const Decoder& in, int least, int most);

}  // namespace tcnum::ptx::detail
