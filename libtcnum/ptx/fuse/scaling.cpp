#include "ptx/fuse/scaling.hpp"

#include <algorithm>

#include "ptx/fuse/constants.hpp"

namespace tcnum::ptx::detail::fusion {
namespace {

/// The scale, and what it multiplies.
std::optional<std::pair<float, Index>> as_scaling(const Graph& graph, const Value& value) {
  constexpr std::array scales{0.125F, 0.25F, 0.5F, 2.0F, 4.0F, 8.0F};
  if (!is_product(graph, value) || value.form.type != Type::f32 || value.inputs.size() != 2) return {};
  if (!is_one_of(value.form.rounding, {"", "rn"})) return {};
  const bool divides = !graph.is(value, "mul");
  for (std::size_t side = divides ? 1 : 0; side < 2; ++side) {
    const float number = as_f32(graph.constant(value.inputs[side]).value_or(0));
    if (std::ranges::count(scales, number) > 0)
      return std::pair(divides ? 1 / number : number, value.inputs[1 - side]);
  }
  return {};
}

}  // namespace

std::vector<Scaling> find_scalings(const Graph& graph, const Uses& uses, const Doubts& doubts,
                                   const std::vector<Contraction>& contractions) {
  std::vector<std::size_t> takers(graph.size());
  for (const Contraction& each : contractions) {
    if (each.product != none) ++takers[each.product];
  }
  std::vector<Scaling> found;
  Marks is_scaled(graph.size());
  for (Index i = 0; i < graph.size(); ++i) {
    const auto scaling = uses.is_live(i) ? as_scaling(graph, graph[i]) : std::nullopt;
    if (!scaling || takers[i] > 0) continue;
    const auto [scale, operand] = *scaling;
    const Value& product = graph[operand];
    Scaling& made = found.emplace_back(Scaling{i, scale});
    if (!is_product(graph, product) || !product.form.rounding.empty() || product.form.saturates ||
        is_scaled[operand])
      continue;
    const std::vector<Index>& readers = uses.readers(operand);
    if (readers.size() == 1) {
      made.product = operand;
      is_scaled[i] = true;
    } else {
      made.is_sure =
          !std::ranges::all_of(readers, [&](Index each) { return each == i || doubts.may_be_dead(each); });
    }
  }
  return found;
}

}  // namespace tcnum::ptx::detail::fusion
