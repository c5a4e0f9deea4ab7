#include "check/diagnosis/library_orders.hpp"

#include "profile/contents.hpp"

namespace tcnum::detail {
namespace {

bool has_narrow_sums(const Schedule& schedule) {
  return schedule.split_k_count > 1 && (schedule.partial_format || schedule.reduction == Reduction::serial);
}

/// An order for a longer K can come to this, which is rather a kernel that keeps its accumulator narrow.
bool has_splits_of_one_tile(const Schedule& schedule, Index k) {
  constexpr Index usual_tile = 32;
  return schedule.split_k_tile <= usual_tile && k <= schedule.split_k_count * usual_tile;
}

/// Only CUTLASS's kernels keep narrow sums. They take the residue first, and a profile may miss their splits.
bool may_have_narrow_sums(std::span<const Prediction> predictions) {
  const auto is_assumed = [](const Prediction& made) { return made.basis == Basis::assumed; };
  const auto is_cutlass = [](const Prediction& made) {
    return made.basis != Basis::recorded && made.schedule.residue_first > 0;
  };
  return std::ranges::all_of(predictions, is_assumed) || std::ranges::any_of(predictions, is_cutlass);
}

}  // namespace

const Architecture* architecture_with(const Unit& unit) {
  const Architecture* found = nullptr;
  for (const Architecture& each : architectures()) {
    const bool has_it = std::ranges::any_of(each.instructions, [&](const Unit& row) { return row == unit; });
    if (has_it && (found == nullptr || each.has_profile)) found = &each;
  }
  return found;
}

Profile profile_of(const Architecture& architecture) {
  return architecture.has_profile ? Profile(shipped_profile()) : Profile(architecture.name);
}

std::vector<LibraryOrder> narrow_library_orders(const KernelDesign& design) {
  const Architecture* architecture = architecture_with(design.unit);
  const Model& model = design.unit.model;
  const Operands& operands = design.operands;
  if (architecture == nullptr || design.schedule.out != model.a || model.a != model.b ||
      model.a.bytes() != 2 || design.unit.is_sparse() || operands.a_scale || operands.b_scale)
    return {};
  const Profile profile = profile_of(*architecture);
  LibraryCall call = call_of(operands);
  call.in = model.a;
  call.alpha = design.schedule.alpha;
  call.beta = design.schedule.beta;

  std::vector<LibraryOrder> orders;
  const auto add = [&](const Prediction& made, bool is_predicted) {
    KernelDesign other{made.unit, operands, made.schedule};
    other.schedule.convert = design.schedule.convert;
    if (!operands.c) other.schedule.addend = design.schedule.addend;
    if (has_narrow_sums(made.schedule) && made.row != nullptr)
      orders.push_back({other, made.row, is_predicted, is_predicted && made.basis != Basis::assumed});
  };
  std::vector<Prediction> predictions;
  // The operands may have been copied or saved in another layout since.
  for (const Layout layout : {Layout::nn, Layout::nt, Layout::tn, Layout::tt}) {
    call.layout = layout;
    add(predictions.emplace_back(profile.predict(call)), true);
  }
  if (!may_have_narrow_sums(predictions)) return orders;
  for (ProductOrder order : profile.orders()) {
    const Schedule steps = order.steps.changes.over({});
    // A split is a multiple of 16 bytes, which tells the kernels for 16 bits from the others.
    const bool is_of_format = steps.split_k_tile == 8 && steps.partial_format.value_or(model.a) == model.a;
    if (order.on_cores || !is_of_format || !has_narrow_sums(steps)) continue;
    // A kernel that is carried over to another GPU or format takes the unit that it finds there.
    const auto is_named = [&](const Instruction& row) {
      return row.name == order.instruction && row.model.a == model.a;
    };
    if (std::ranges::none_of(architecture->instructions, is_named)) order.instruction.clear();
    const Prediction made = profile.follow(call, order);
    if (!has_splits_of_one_tile(made.schedule, call.k)) add(made, false);
  }
  return orders;
}

}  // namespace tcnum::detail
