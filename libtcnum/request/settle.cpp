// What a request leaves to the operands' values.
#include "plan/fixed_point.hpp"
#include "support/text.hpp"
#include "tcnum/request.hpp"

namespace tcnum {
namespace {

std::string why_in_fp64(const Schedule& given, int needed) {
  if (needed > 0)
    return detail::concat("the operands need ", needed, " mantissa bits, and it emulates at most ",
                          detail::fixed_point::most_dynamic_bits);
  return given.mantissa_bits > 0
             ? "an operand is not finite"
             : "an operand is not finite, or zeros keep it from counting the mantissa bits";
}

Resolved<Prediction> with_choices(Resolved<Prediction> made, const auto& operands) {
  if (!made.emulation || made.execution.cuda.device_memory) return made;
  const Prediction chosen = made.for_operands(operands);
  if (chosen.basis == Basis::assumed && made.basis != Basis::assumed)
    made.notes.push_back({{}, {}, "the order is assumed, because " + chosen.note});
  if (!chosen.schedule.multiword) {
    made.notes.push_back(
        {{},
         {},
         "cuBLAS multiplies in FP64 here, because " + why_in_fp64(made.schedule, chosen.mantissa_bits)});
    made.name = chosen.row != nullptr ? to_string(*chosen.row) : "fma baseline";
  }
  // What the user did not give draws no note.
  made.base = Changes<Schedule>(chosen.schedule, made.schedule).over(made.base);
  static_cast<Prediction&>(made) = chosen;
  return made;
}

}  // namespace

Resolved<Prediction> settle(Resolved<Prediction> resolved, const Operands& operands) {
  return with_choices(std::move(resolved), operands);
}

Resolved<Prediction> settle(Resolved<Prediction> resolved, const ComplexOperands& operands) {
  return with_choices(std::move(resolved), operands);
}

Resolved<Prediction> in_one_order(Resolved<Prediction> resolved) {
  if (resolved.mantissa_bits == 0 || resolved.regions.empty()) return resolved;
  resolved.notes.push_back({{},
                            {},
                            detail::concat(resolved.regions.size(),
                                           " tiles of the result have orders of their own, so here their "
                                           "bits may differ by rounding; matmul follows them all")});
  resolved.regions.clear();
  return resolved;
}

}  // namespace tcnum
