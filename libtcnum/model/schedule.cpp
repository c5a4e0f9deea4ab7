#include "tcnum/schedule.hpp"

#include "model/field_table.hpp"

namespace tcnum {
namespace {

using detail::fail;
using detail::OptionName;

}  // namespace

EnumNames enum_names(Reduction /*unused*/) {
  static constexpr std::string_view names[] = {"in-order", "reversed", "tree",          "in-place",
                                               "serial",   "halves",   "paired-halves", "reversed-tree",
                                               "in-fours", "buffered", "last-first"};
  return {"reduction", names};
}

EnumNames enum_names(MultiwordScheme /*unused*/) {
  static constexpr std::string_view names[] = {
      "inside", "separate", "outside", "cutlass-3xtf32",  "triton-tf32x3", "ootomo-yokota",
      "bf16x9", "ozaki1",   "ozaki2",  "ozaki2-accurate", "cublas-fp64"};
  return {"multiword scheme", names};
}

EnumNames enum_names(Addend /*unused*/) {
  static constexpr std::string_view names[] = {"auto", "chain", "epilogue"};
  return {"place for C", names};
}

EnumNames enum_names(EpilogueOrder /*unused*/) {
  static constexpr std::string_view names[] = {"fused-alpha", "fused-beta", "late-c", "late-bias"};
  return {"epilogue", names};
}

EnumNames enum_names(ComplexTerms /*unused*/) {
  static constexpr std::string_view names[] = {"by-a", "by-b", "pairs", "separate"};
  return {"order of complex terms", names};
}

EnumNames enum_names(ComplexEpilogue /*unused*/) {
  static constexpr std::string_view names[] = {"xmma",  "each-split", "cutlass", "split-k",
                                               "small", "gemv",       "stream-k"};
  return {"complex epilogue", names};
}

ScaleLayout::ScaleLayout(std::string_view name) {
  const std::string word = detail::folded(name);
  if (word == "tensor") return;
  const bool is_vector = word == "row" || word == "column" || word == "vector";
  const std::string sides = is_vector ? "1xall" : word;
  const auto side = [&](const std::string& text) {
    const Index length = text == "all" ? 0 : detail::parse_integer<Index>(text).value_or(-1);
    if (length > 0 || text == "all") return length;
    fail(detail::quoted(name), " is no layout of scales; use tensor, row, column, or a block such as 1x128");
  };
  lines = side(sides.substr(0, sides.find('x')));
  k = side(sides.substr(std::min(sides.find('x'), sides.size() - 1) + 1));
}

std::string to_string(const ScaleLayout& layout) {
  if (layout.k == 0 && layout.lines <= 1) return layout.lines == 0 ? "tensor" : "vector";
  const auto side = [](Index length) { return length == 0 ? "all" : std::to_string(length); };
  return side(layout.lines) + "x" + side(layout.k);
}

void validate(const Schedule& schedule) {
  const auto check_length = [](const char* name, Index length) {
    if (length < 0 || length > Index{1} << 40)
      fail(OptionName{name}, " is ", length, "; it must be 1 to 2^40, or 0 for none");
  };
  check_length("split_k_size", schedule.split_k_size);
  check_length("split_k_count", schedule.split_k_count);
  check_length("split_k_tile", schedule.split_k_tile);
  check_length("promote_every", schedule.promote_every);
  check_length("lane_run", schedule.lane_run);
  check_length("drop_last", schedule.drop_last);
  if (schedule.lanes < 0 || schedule.lanes > 65536)
    fail(OptionName{"lanes"}, " is ", schedule.lanes, "; it must be 1 to 65536, or 0 for none");
  if (schedule.lane_reduction == Reduction::in_place || schedule.lane_reduction == Reduction::serial)
    fail(OptionName{"lane_reduction"}, " cannot be ", schedule.lane_reduction, ", since lanes store nothing");
  check_length("row_offset", schedule.row_offset);
  check_length("column_offset", schedule.column_offset);
  for (const auto& layout : {schedule.a_scale_layout, schedule.b_scale_layout}) {
    if (layout && (layout->lines < 0 || layout->k < 0)) fail("a layout of scales cannot be ", *layout);
  }
  if (schedule.residue_first < 0 || schedule.residue_first > 65536)
    fail(OptionName{"residue_first"}, " is ", schedule.residue_first,
         "; it must be 1 to 65536, or 0 for none");
  if (schedule.split_k_size > 0 && schedule.split_k_count > 0)
    fail("give ", OptionName{"split_k_size"}, " or split_k_count, not both");
  if (schedule.split_k_count == 0 && (schedule.split_k_tile > 0 || schedule.split_k_interleaved))
    fail("split_k_tile and split_k_interleaved need ", OptionName{"split_k_count"});
  if (schedule.split_k_balanced && (schedule.split_k_count == 0 || schedule.split_k_interleaved))
    fail(OptionName{"split_k_balanced"}, " needs split_k_count, without split_k_interleaved");
  if (schedule.split_k_interleaved && schedule.residue_first > 0)
    fail("give ", OptionName{"split_k_interleaved"}, " or residue_first, not both");
  if (schedule.drop_last > 0 && schedule.multiword)
    fail("give ", OptionName{"drop_last"}, " or multiword, not both");
  if (schedule.words < 0 || schedule.words > 64)
    fail(OptionName{"words"}, " is ", schedule.words, "; it must be 1 to 64, or 0 for the usual number");
  if (schedule.word_products < 0)
    fail(OptionName{"word_products"}, " is ", schedule.word_products, "; it must not be negative");
  if (schedule.mantissa_bits < 0 || schedule.mantissa_bits > 511)
    fail(OptionName{"mantissa_bits"}, " is ", schedule.mantissa_bits,
         "; it must be 1 to 511, or 0 for the dynamic mode");
  if (const auto& starts = schedule.split_k_at) {
    const std::vector<Index>& k = starts->values;
    if (k.empty() || k.front() < 1 || std::ranges::adjacent_find(k, std::greater_equal{}) != k.end())
      fail(OptionName{"split_k_at"}, " must hold positive numbers that ascend, such as 128,384");
  }
  if (schedule.partial_format) validate(*schedule.partial_format);
  if (schedule.out) validate(*schedule.out);
}

std::string to_string(const Schedule& schedule) {
  return schedule == Schedule{} ? "one chain" : detail::join(to_options(schedule), " ");
}

const FieldTable<Schedule>& field_table(const Schedule* /*unused*/) {
  using S = Schedule;
  static const FieldTable<S> table(
      "a schedule",
      {
          {"--convert", "MODE", "How operands are rounded: rne by default, but f32 into tf32 is truncated",
           &S::convert},
          {"--convert-overflow", "RULE", "What an operand that is too large becomes", &S::convert_overflow},
          {"--split-k-size", "S", "Sum each run of this many k from zero", &S::split_k_size},
          {"--split-k-count", "N", "Or: split K into this many runs of whole tiles", &S::split_k_count},
          {"--split-k-tile", "T", "The length of those tiles; the instruction's k by default",
           &S::split_k_tile},
          {"--split-k-interleaved", "", "Deal the tiles to the splits in turn", &S::split_k_interleaved},
          {"--partial-format", "FORMAT", "The format in which the splits' sums are stored",
           &S::partial_format},
          {"--reduction", "ORDER", "How the splits are added", &S::reduction},
          {"--promote-every", "S",
           "Restart the chain after this many k, and add the chains' sums outside the unit",
           &S::promote_every},
          {"--residue-first", "T", "Take first the products left over from tiles of this size",
           &S::residue_first},
          {"--addend", "WHERE", "Where C enters", &S::addend},
          {"--alpha", "X", "The factor of the product", &S::alpha},
          {"--beta", "X", "The factor of C; with 0, C is not read", &S::beta},
          {"--epilogue", "ORDER",
           "How alpha, beta and the bias meet the sum: " + detail::join(enum_names(EpilogueOrder{}).names),
           &S::epilogue},
          {"--out", "FORMAT", "The result's format; the accumulator's by default", &S::out},
          {"--out-rounding", "MODE", "How the result is rounded to it", &S::out_rounding},
          {"--out-overflow", "RULE", "What a result that is too large becomes", &S::out_overflow},
          {"--seed", "N", "Keys the stochastic roundings of the operands, the unit and the result", &S::seed},
          {"--a-scale-layout", "LAYOUT",
           "What each of the kernel's scales of A covers: tensor, row, or a block such as 1x128",
           &S::a_scale_layout},
          {"--b-scale-layout", "LAYOUT", "The same for B: tensor, column, or columns by k, such as 128x128",
           &S::b_scale_layout},
          {"--row-offset", "I", "The first row of this slice in the whole product, for stochastic rounding",
           &S::row_offset},
          {"--column-offset", "J", "Its first column", &S::column_offset},
          {"--lanes", "W", "Within a split, deal k to this many lanes, each with a sum of its own",
           &S::lanes},
          {"--lane-run", "V", "How many consecutive k a lane takes at a time; the instruction's k by default",
           &S::lane_run},
          {"--lane-reduction", "ORDER", "How the lanes are added (in-place and serial are for splits alone)",
           &S::lane_reduction},
          {"--split-k-balanced", "", "Share the tiles evenly, with any extra ones in the last splits",
           &S::split_k_balanced},
          {"--multiword", "SCHEME",
           "Build a precise product from several on the unit: " +
               detail::join(enum_names(MultiwordScheme{}).names),
           &S::multiword},
          {"--words", "N", "How many words each operand is cut into, or how many moduli ozaki2 takes",
           &S::words},
          {"--word-products", "N", "How many pairs of words are multiplied, the most significant first",
           &S::word_products},
          {"--mantissa-bits", "N", "The bits that cublas-fp64 keeps; by default the operands decide",
           &S::mantissa_bits},
          {"--split-k-at", "K,K", "Start a new split at each of these k", &S::split_k_at},
          {"--alpha-imag", "X", "The imaginary part of alpha, for complex operands", &S::alpha_imag},
          {"--beta-imag", "X", "That of beta", &S::beta_imag},
          {"--complex-terms", "ORDER", "How the four real products of a complex one meet", &S::complex_terms},
          {"--complex-epilogue", "ORDER", "How a complex sum meets alpha and beta", &S::complex_epilogue},
          {"--drop-last", "N", "Leave out the last N products, as a faulty kernel does", &S::drop_last},
      });
  return table;
}

}  // namespace tcnum
