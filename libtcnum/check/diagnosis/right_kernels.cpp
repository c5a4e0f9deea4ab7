// Kernels that libraries have, and whose errors the stated design does not allow for.
#include "check/diagnosis/diagnosis.hpp"
#include "check/diagnosis/library_orders.hpp"
#include "support/text.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::detail {
namespace {

/// A design, and the options for its unit if that is not the stated one.
struct Rival : KernelDesign {
  std::string unit_options = {};
};

/// The stated unit, and the other instructions that its GPU has for the same formats.
std::vector<Rival> sibling_units(const KernelDesign& design) {
  std::vector<Rival> rivals{{design}};
  const Model& own = design.unit.model;
  const Architecture* architecture = architecture_with(design.unit);
  for (const Instruction& row :
       architecture != nullptr ? std::span(architecture->instructions) : std::span<const Instruction>()) {
    const bool is_alike = row.model.a == own.a && row.model.b == own.b && row.model.scaling == own.scaling &&
                          row.sparsity == design.unit.sparsity &&
                          row.model.accumulation.format == own.accumulation.format;
    if (is_alike &&
        std::ranges::none_of(rivals, [&](const Rival& each) { return each.unit.model == row.model; }))
      rivals.push_back(
          {{row, design.operands, design.schedule, design.unfolding}, "--instruction " + row.name});
  }
  return rivals;
}

/// The rival, and for a convolution also its copies with each of cuDNN's tiles of channels.
std::vector<Rival> channel_tiles_of(const Rival& rival) {
  std::vector<Rival> rivals{rival};
  for (const Index tile : {64, 32, 16, 0, 1}) {
    if (rival.unfolding && tile != rival.unfolding->layout.channel_tile)
      rivals.emplace_back(rival).unfolding->layout = {.channel_tile = tile};
  }
  return rivals;
}

/// The schedule with each place for the bias and C.
std::vector<Schedule> epilogues_of(const Schedule& schedule, const Operands& operands) {
  std::vector<Schedule> all{schedule};
  for (const EpilogueOrder order :
       {EpilogueOrder::fused_alpha, EpilogueOrder::late_c, EpilogueOrder::late_bias}) {
    if (order == EpilogueOrder::late_bias ? !operands.bias : !operands.c && !operands.bias) continue;
    Schedule other = schedule;
    if (order != schedule.epilogue.value_or(EpilogueOrder::fused_alpha)) other.epilogue = order;
    if (operands.c || other.addend == Addend::chain) other.addend = Addend::epilogue;
    if (other != schedule && (order != EpilogueOrder::late_c || operands.c)) all.push_back(other);
  }
  return all;
}

class RivalSearch {
 public:
  explicit RivalSearch(const ProductWitnesses& witnesses)
      : witnesses_(witnesses), design_(witnesses.design) {}

  std::optional<Excuse> run() {
    for (Rival rival : sibling_units(design_)) {
      for (const Index interval : promotions()) {
        Schedule promoted = design_.schedule;
        promoted.promote_every = interval;
        for (const Schedule& schedule : epilogues_of(promoted, design_.operands)) {
          rival.schedule = schedule;
          if (std::optional<Excuse> excuse = by_bits(Cause::Kind::order, rival)) return excuse;
        }
      }
    }
    if (std::optional<Excuse> excuse = other_conversion()) return excuse;
    if (std::optional<Excuse> excuse = narrow_splits()) return excuse;
    return late_addend();
  }

 private:
  std::vector<Index> promotions() const {
    const Index own = design_.schedule.promote_every;
    return design_.unit.model.a.bits() <= 8 ? std::vector<Index>{own, own == 0 ? 128 : 0} : std::vector{own};
  }

  /// Each whole run costs an emulation, so only a few are made.
  bool gives_every_bit(const KernelDesign& rival) {
    if (whole_runs_ >= 8 || !witnesses_.are_given_by(rival)) return false;
    ++whole_runs_;
    return stored_codes(witnesses_.submission, rival) == witnesses_.submission.codes();
  }

  std::string options_of(const Rival& rival) const {
    return std::string(trimmed(rival.unit_options + " " + changed_options(design_, rival)));
  }

  std::optional<Excuse> by_bits(Cause::Kind kind, const Rival& rival) {
    for (const Rival& tiled : channel_tiles_of(rival)) {
      if (gives_every_bit(tiled)) return by_every_bit(kind, options_of(tiled));
    }
    return std::nullopt;
  }

  /// The rival's own doubt carries over.
  std::optional<Excuse> by_assessment(Cause::Kind kind, const Rival& rival) const {
    const CheckResult result = assess(witnesses_.submission, rival).result;
    if (result.verdict == Verdict::wrong) return std::nullopt;
    return Excuse{by_errors(kind, options_of(rival)).cause, result.doubt};
  }

  /// Libraries convert in three ways, and give some calls to the ordinary cores, which need no conversion.
  std::optional<Excuse> other_conversion() {
    const Format& given = design_.operands.a.format;
    if (given == design_.unit.model.a && design_.operands.b.format == design_.unit.model.b)
      return std::nullopt;
    std::vector<Rival> rivals;
    for (const Rounding rounding : {Rounding::rne, Rounding::rna})
      rivals.emplace_back(Rival{design_}).schedule.convert = rounding;
    // Triton truncates, but no library does so for a call that asks for a rounding.
    if (!design_.schedule.convert) rivals.emplace_back(Rival{design_}).schedule.convert = Rounding::rz;
    if (design_.unit.model.a == tf32 && !design_.unit.is_sparse())
      rivals.emplace_back(Rival{design_, "--baseline fma --in f32"}).unit = fma_chain(f32);
    std::erase_if(rivals, [&](const Rival& rival) {
      return !witnesses_.is_close(witnesses_.misfit(witnesses_.exact_sums(rival)));
    });
    for (const Rival& rival : rivals) {
      if (std::optional<Excuse> excuse = by_bits(Cause::Kind::conversion, rival)) return excuse;
    }
    for (const Rival& rival : rivals) {
      // The ordinary cores are more accurate than any conversion, and cuDNN's kernels differ in their ties.
      if (design_.schedule.convert && rival.unit_options.empty() && !design_.unfolding) continue;
      if (std::optional<Excuse> excuse = by_assessment(Cause::Kind::conversion, rival)) return excuse;
    }
    return std::nullopt;
  }

  /// Split-K whose partial sums are kept in the output's format.
  std::optional<Excuse> narrow_splits() {
    const Format& out = witnesses_.result.format;
    const auto is_in_reach = [&](const WrongOutput& each) {
      return std::fabs(each.actual - each.exact) < 32 * ulp_at(out, each.size);
    };
    if (holds(out, design_.unit.model.accumulation.format) || design_.unfolding ||
        !witnesses_.every(is_in_reach))
      return std::nullopt;
    for (const LibraryOrder& order : narrow_library_orders(design_)) {
      // Among the hundreds that are not predicted, some would give a few outputs by chance.
      if (!order.is_predicted && !witnesses_.are_telling) continue;
      const bool is_own_unit = order.row == nullptr || order.design.unit == design_.unit;
      std::optional<Excuse> excuse =
          by_bits(Cause::Kind::order, {order.design, is_own_unit ? "" : "--instruction " + order.row->name});
      if (!excuse) continue;
      if (!order.is_measured)
        excuse->doubt =
            "that order keeps sums in 16 bits, and the library is not known to run it for this call";
      return excuse;
    }
    return std::nullopt;
  }

  /// The statistics allow for a product that is stored before its addend meets it, but the bound does not.
  std::optional<Excuse> late_addend() {
    const Operands& operands = design_.operands;
    if (witnesses_.result.margin > 1 || !(operands.c || operands.bias)) return std::nullopt;
    // A store that truncates errs about as much as two that round.
    Rival rival{design_};
    rival.schedule.out_rounding = Rounding::rz;
    if (gives_every_bit(rival)) return std::nullopt;
    rival.schedule = epilogues_of(design_.schedule, operands).back();
    if (operands.c) rival.schedule.epilogue = EpilogueOrder::late_c;
    return by_assessment(Cause::Kind::order, rival);
  }

  const ProductWitnesses& witnesses_;
  const KernelDesign& design_;
  int whole_runs_ = 0;
};

}  // namespace

std::optional<Excuse> find_right_kernel(const ProductWitnesses& witnesses) {
  return RivalSearch(witnesses).run();
}

}  // namespace tcnum::detail
