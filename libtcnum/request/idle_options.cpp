// Options that have no effect on a product.
#include <algorithm>

#include "plan/effect.hpp"
#include "support/text.hpp"
#include "tcnum/request.hpp"

namespace tcnum {
namespace detail {
namespace {

/// What each field needs if it is to do anything.
constexpr std::pair<std::string_view, std::string_view> needs[] = {
    {"convert", "an operand that must be rounded to the unit's format"},
    {"convert_overflow",
     "an operand that is converted, and a rule that differs from ieee in the unit's format"},
    {"split_k_size", "a longer K"},
    {"split_k_count", "a K of several tiles"},
    {"split_k_tile", "a tile that moves the splits"},
    {"split_k_interleaved", "more tiles than splits"},
    {"split_k_balanced", "tiles that the splits cannot share equally"},
    {"partial_format", "a format narrower than the sums'"},
    {"reduction", "more splits, or for in-place a partial format"},
    {"promote_every", "a K, or a split, that is longer than its interval"},
    {"residue_first", "a split that is no multiple of it"},
    {"lanes", "a split longer than one lane's run"},
    {"lane_run", "lanes, and a run that changes their shares"},
    {"lane_reduction", "more lanes"},
    {"words", "a multiword scheme that leaves their number open"},
    {"word_products", "a multiword scheme that leaves the pairs open"},
    {"mantissa_bits", "the scheme cublas-fp64"},
    {"split_k_at", "a longer K, and no other way of splitting it"},
    {"complex_terms", "complex operands"},
    {"complex_epilogue", "complex operands"},
    {"addend", "a C that is read"},
    {"beta", "a C"},
    {"epilogue", "the C, factors or bias that it orders, in the epilogue"},
    {"out_rounding", "a result that is narrower than the sum"},
    {"out_overflow", "a rule that differs from ieee in the result's format"},
    {"seed", "a stochastic rounding"},
    {"a_scale_layout", "scales of A"},
    {"b_scale_layout", "scales of B"},
    {"row_offset", "a stochastic rounding of A, the unit or the result"},
    {"column_offset", "a stochastic rounding of B, the unit or the result"}};

class WarningFinder {
 public:
  WarningFinder(const Unit& unit, const Operands& operands, const Schedule& schedule)
      : unit_(unit), operands_(operands), schedule_(schedule), problem_(outline(unit, operands, schedule)) {}

  void warn(std::string_view field, std::string text) {
    const FieldNames& of_schedule = table_of<Schedule>();
    const OptionSpec& spec = (of_schedule.find(field) ? of_schedule : table_of<Execution>()).option(field);
    found.push_back({spec.keyword, std::string(spec.name), std::move(text)});
  }

  void check_field(const Field& given, const Field& base) {
    if (has_effect(given, base)) return;
    const auto* need =
        std::ranges::find(needs, given.name, &std::pair<std::string_view, std::string_view>::first);
    warn(given.name, need == std::end(needs) ? "has no effect here"
                                             : concat("has no effect here: it needs ", need->second));
  }

  void check_split_count() {
    const Index made = std::ranges::count_if(problem_.order, &OrderedSegment::ends_split);
    if (made > 1 && made < schedule_.split_k_count)
      warn("split_k_count",
           concat("is ", schedule_.split_k_count, ", but whole tiles of this K make only ", made, " splits"));
  }

  void check_inferred_layout(Side side) {
    const bool is_a = side == Side::a;
    const std::optional<MatrixView>& scales = is_a ? operands_.a_scale : operands_.b_scale;
    if (!scales || (is_a ? schedule_.a_scale_layout : schedule_.b_scale_layout) || problem_.shape.size() == 0)
      return;
    const char* field = is_a ? "a_scale_layout" : "b_scale_layout";
    const Shape counts = is_a ? scales->shape : scales->transposed().shape;
    const Index lines = is_a ? problem_.shape.rows : problem_.shape.columns;
    if (const auto& scaling = unit_.model.scaling) {
      if (counts.columns != divide_up(problem_.k, scaling->block))
        warn(field, concat("was not given, so each scale is taken to cover 128 k, and is repeated over the "
                           "unit's blocks of ",
                           scaling->block, "; a kernel that applies them itself takes them in f32"));
      return;
    }
    const std::optional<BlockScales>& bound = is_a ? problem_.a_scale : problem_.b_scale;
    if (!bound) return;
    const ScaleLayout taken = bound->layout;
    const auto equal_blocks = [](Index extent, Index count, Index otherwise) {
      return extent % count == 0 && count > 1 ? extent / count : otherwise;
    };
    const ScaleLayout other{lines == 1 ? 1 : equal_blocks(lines, counts.rows, taken.lines),
                            equal_blocks(problem_.k, counts.columns, taken.k)};
    // Equal blocks of k may need a promotion of their own.
    if (other != taken && (other.k != taken.k || differs_with({{field, to_string(other)}})))
      warn(field, concat("was not given, and is taken to be ", taken, "; ", other,
                         " fits too, and gives other bits"));
  }

  std::vector<Note> found;

 private:
  /// A field that spells out what would be chosen anyway is honoured, as long as another value would differ.
  bool has_effect(const Field& given, const Field& base) const {
    const std::string& name = given.name;
    if (name == "out_format") return true;
    if (name == "a_scale_layout") return operands_.a_scale.has_value();
    if (name == "b_scale_layout") return operands_.b_scale.has_value();
    if (name == "words" || name == "word_products")
      return differs_with({{name, given.text() == "1" ? "2" : "1"}});
    if (name == "addend") return problem_.chain_c || problem_.epilogue.c;
    if (name == "convert") return differs_with({{name, "ru"}}) || differs_with({{name, "rd"}});
    // Serial splits pass through the output's format anyway.
    if (name == "partial_format" && schedule_.reduction == Reduction::serial &&
        schedule_.partial_format == schedule_.out)
      return differs_with({{name, given.text() == "e5m2" ? "e4m3" : "e5m2"}});
    if (name == "split_k_count" && base.text() == "0")
      return differs_with({{name, "0"},
                           {"split_k_tile", "0"},
                           {"split_k_interleaved", "false"},
                           {"split_k_balanced", "false"}});
    return differs_with({base});
  }

  bool differs_with(const std::vector<Field>& changes) const {
    Schedule other = schedule_;
    for (const Field& change : changes) set_field(other, change.name, change.value);
    try {
      return Effect(unit_, operands_, other) != Effect(unit_, operands_, schedule_);
    } catch (const Error&) {
      return true;
    }
  }

  const Unit& unit_;
  const Operands& operands_;
  const Schedule& schedule_;
  Problem problem_;
};

}  // namespace
}  // namespace detail

std::vector<Note> find_warnings(const Unit& unit, const Operands& operands, const Schedule& schedule,
                                const Execution& execution, const Schedule& base) {
  detail::WarningFinder finder(unit, operands, schedule);
  const FieldTable<Schedule>& table = table_of<Schedule>();
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    if (table.rows[row].get(schedule) != table.rows[row].get(base))
      finder.check_field(table.get(schedule, row), table.get(base, row));
  }
  if (schedule.split_k_count != base.split_k_count) finder.check_split_count();
  for (const Side side : {Side::a, Side::b}) finder.check_inferred_layout(side);
  if (execution.threads > 0 && execution.backend == Backend::cuda)
    finder.warn("threads", "has no effect on the back end cuda");
  if (!execution.simd_target.empty() &&
      (execution.backend == Backend::cuda || execution.backend == Backend::reference))
    finder.warn("simd_target", detail::concat("has no effect on the back end ", execution.backend));
  return std::move(finder.found);
}

}  // namespace tcnum
