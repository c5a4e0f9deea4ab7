#include "format/arithmetic.hpp"
#include "model/limits.hpp"
#include "model/traits.hpp"
#include "support/text.hpp"
#include "tcnum/unit.hpp"

namespace tcnum {
namespace {

using detail::acts_at_instructions;
using detail::b1;

template <class Value, class... Rule>
void require(bool satisfied, const char* field, const Value& value, const Rule&... rule) {
  if (!satisfied) detail::fail("invalid model: ", field, " is ", value, "; it must be ", rule...);
}

void check_range(const char* field, std::optional<int> value, int least, int most) {
  if (value) require(*value >= least && *value <= most, field, *value, least, " to ", most);
}

void check_bits(const char* field, std::optional<int> bits) {
  check_range(field, bits, 0, detail::max_alignment_bits);
}

void check_divides_block(const char* field, int value, const Model& model) {
  require(value > 0 && model.block_size % value == 0, field, value, "a divisor of block_size, ",
          model.block_size);
}

void check_format(const char* field, const Format& format) {
  try {
    validate(format);
  } catch (const Error& error) {
    detail::fail("invalid model: ", field, ": ", error.what());
  }
}

void check_floating(const char* field, const std::optional<Format>& format) {
  if (!format) return;
  check_format(field, *format);
  require(!format->is_integer() && format->is_signed && format->encoding != Encoding::power_of_two, field,
          *format, "a signed floating-point format");
}

void check_floating_overflow(const char* field, Overflow overflow) {
  require(overflow != Overflow::wrap, field, overflow, "ieee, infinity or saturate for floating point");
}

void check_register_format(const char* field, const std::optional<Format>& format, const Model& model) {
  check_floating(field, format);
  if (!format) return;
  require(holds(model.accumulation.format, *format) && format->has_infinity() &&
              model.accumulation.format.has_infinity(),
          field, *format, "an IEEE format within accumulation.format, ", model.accumulation.format,
          ", or none");
}

void check_summation(const Fused& s, const Model& /*unused*/) {
  check_bits("summation.alignment_bits", s.alignment_bits);
  check_range("summation.exponent_floor", s.exponent_floor, -4096, 4096);
}

void check_summation(const Grouped& s, const Model& model) {
  check_summation(s.fused, model);
  check_divides_block("summation.run", s.run, model);
  require(model.scaling.has_value(), "scaling.format", "none", "set for a grouped summation");
  require(!model.multiplication.format, "multiplication.format", "set", "none for a grouped summation");
  // A run is summed exactly and placed by its scales alone, so the operands' whole range must fit the adder.
  for (const auto& [field, format] : {std::pair{"a", model.a}, std::pair{"b", model.b}}) {
    require(format.min_exponent() >= -15 && format.max_exponent() <= 15 && format.fraction_bits <= 3, field,
            format, "no wider in range than e5m2, nor in precision than e4m3, for a grouped summation");
  }
  check_range("summation.alignment_bits", s.fused.alignment_bits, 0, 72);
}

void check_summation(const Interleaved& s, const Model& model) {
  check_summation(s.fused, model);
  check_floating("summation.widened", s.widened);
  require(holds(s.widened, model.a) && holds(s.widened, model.b), "summation.widened", s.widened,
          "a format that holds both operands' values");
  require(s.run > 0 && s.run <= model.block_size && model.block_size % (2 * s.run) == 0, "summation.run",
          s.run, "a divisor of half of block_size, ", model.block_size);
}

void check_summation(const Staged& s, const Model& model) {
  check_divides_block("summation.group_size", s.group_size, model);
  check_bits("summation.product_bits", s.product_bits);
  check_bits("summation.merge_bits", s.merge_bits);
  check_bits("summation.sum_bits", s.sum_bits);
  check_bits("summation.addend_bits", s.addend_bits);
  check_bits("summation.addend_cutoff", s.addend_cutoff);
  check_bits("summation.normalised_bits", s.normalised_bits);
}

void check_summation(const Windowed& s, const Model& model) {
  check_divides_block("summation.group_size", s.group_size, model);
  check_bits("summation.product_bits", s.product_bits);
  check_bits("summation.addend_bits", s.addend_bits);
}

void check_summation(const Complemented& s, const Model& /*unused*/) {
  check_bits("summation.product_bits", s.product_bits);
  check_bits("summation.addend_bits", s.addend_bits);
}

void check_summation(const Pairwise& s, const Model& model) {
  check_floating("summation.format", s.format);
  require(std::has_single_bit(static_cast<unsigned>(model.block_size)), "block_size", model.block_size,
          "a power of two for a pairwise summation");
  if (s.run) check_divides_block("summation.run", *s.run, model);
  check_floating_overflow("summation.overflow", s.overflow);
}

void check_summation(const Sequential& s, const Model& model) {
  check_floating("summation.format", s.format);
  check_divides_block("summation.chains", s.chains, model);
}

void check_summation(const Exact& /*unused*/, const Model& /*unused*/) {}

void check_integer_unit(const Model& model) {
  for (const auto& [field, format] : {std::pair{"a", model.a}, std::pair{"b", model.b},
                                      std::pair{"accumulation.format", model.accumulation.format}}) {
    check_format(field, format);
    require(format.is_integer() && format.bits() <= 32, field, format,
            "an integer of up to 32 bits in an integer unit");
  }
  // Partial sums and the epilogue are kept in s32.
  require(holds(s32, model.accumulation.format), "accumulation.format", model.accumulation.format,
          "an integer format that s32 holds");
  require(std::holds_alternative<Exact>(model.summation), "summation.kind", model.summation,
          "exact in an integer unit");
  require(model.multiplication == Multiplication{.exclusive_or = model.multiplication.exclusive_or},
          "multiplication", "changed", "left as it is in an integer unit");
  const Accumulation& accumulation = model.accumulation;
  require(!accumulation.rounded_to && !acts_at_instructions(accumulation) &&
              accumulation.result_subnormals == Subnormals::keep,
          "accumulation", "rounded or flushed", "neither in an integer unit");
  require(!model.scaling, "scaling.format", "set", "none in an integer unit");
}

void check_floating_unit(const Model& model) {
  check_floating("a", model.a);
  check_floating("b", model.b);
  check_floating("multiplication.format", model.multiplication.format);
  check_floating("accumulation.format", model.accumulation.format);
  check_floating("accumulation.rounded_to", model.accumulation.rounded_to);
  check_floating_overflow("accumulation.overflow", model.accumulation.overflow);
  check_register_format("accumulation.addend_format", model.accumulation.addend_format, model);
  check_register_format("accumulation.result_format", model.accumulation.result_format, model);
}

void check_scaling(const Scaling& scaling, const Unit& unit) {
  check_format("scaling.format", scaling.format);
  require(!scaling.format.is_integer() && scaling.format.fraction_bits <= 6, "scaling.format", scaling.format,
          "a floating-point format of at most 6 fraction bits");
  check_range("scaling.block", scaling.block, 1, detail::max_instruction_k);
  require(unit.k % scaling.block == 0, "scaling.block", scaling.block, "a divisor of k, ", unit.k);
  require(scaling.block % unit.sparse_group() == 0, "scaling.block", scaling.block, "a multiple of ",
          unit.sparse_group(), " in a ", unit.sparsity, " unit");
  if (const auto* grouped = std::get_if<Grouped>(&unit.model.summation)) {
    const int covered = grouped->run * (unit.is_sparse() ? 2 : 1);
    require(scaling.block % covered == 0, "scaling.block", scaling.block, "a multiple of ", covered,
            ", the k that summation.run covers");
  }
}

void check_nan(const char* field, const std::optional<Code>& code, const Format& format) {
  if (!code || (*code <= detail::low_bits(format.bits()) && detail::unpack(format, *code).is_nan())) return;
  require(false, field, to_hex(*code >> 32 != 0 ? f64 : f32, *code), "a NaN of accumulation.format, ", format,
          ", or none");
}

}  // namespace

void validate(const Unit& unit) {
  const Model& model = unit.model;
  const bool exact = std::holds_alternative<Exact>(model.summation);
  check_range("block_size", model.block_size, 1, exact ? detail::max_instruction_k : max_block_size);
  check_range("k", unit.k, 1, detail::max_instruction_k);
  require(unit.k % unit.block_span() == 0, "k", unit.k, "a multiple of ", unit.block_span(),
          ", the k that a block covers");
  require(unit.block_span() % unit.sparse_group() == 0, "block_size", model.block_size,
          unit.sparsity == Sparsity::two_of_four ? "even" : "a multiple of 4", " in a ", unit.sparsity,
          " unit");
  require(!model.multiplication.exclusive_or || (model.a == b1 && model.b == b1 && !unit.is_sparse()),
          "multiplication.exclusive_or", "true", "false unless the operands are dense single bits, u1");
  require(model.nans.rule != NanRule::stepwise || std::holds_alternative<Sequential>(model.summation),
          "nans.rule", model.nans.rule, "another rule unless the summation is sequential");

  if (model.a.is_integer() || model.b.is_integer() || model.accumulation.format.is_integer()) {
    check_integer_unit(model);
  } else {
    check_floating_unit(model);
  }
  std::visit([&](const auto& summation) { check_summation(summation, model); }, model.summation);
  if (model.scaling) check_scaling(*model.scaling, unit);
  check_nan("nans.invalid", model.nans.invalid, model.accumulation.format);
  check_nan("nans.operand", model.nans.operand, model.accumulation.format);
}

}  // namespace tcnum
