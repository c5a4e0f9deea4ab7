// A study's operands.
#include <cmath>
#include <numbers>

#include "format/carrier.hpp"
#include "format/elements.hpp"
#include "lab/setup.hpp"
#include "probe/search/dot.hpp"

namespace tcnum::detail::lab {
namespace {

double variate(Distribution distribution, std::uint64_t key) {
  const auto uniform = [&](std::uint64_t word) {
    return static_cast<double>(mix(key, word) >> 11) * 0x1p-53;
  };
  if (distribution == Distribution::uniform) return uniform(0);
  // Box and Muller's method, as std::normal_distribution differs from one library to the next.
  const double normal =
      std::sqrt(-2 * std::log(1 - uniform(0))) * std::cos(2 * std::numbers::pi * uniform(1));
  return distribution == Distribution::normal ? normal : std::copysign(std::exp(normal), uniform(2) - 0.5);
}

}  // namespace

EnumNames enum_names(Distribution /*unused*/) {
  static constexpr std::string_view names[] = {"normal", "uniform", "lognormal"};
  return {"distribution", names};
}

Matrix draw(Distribution distribution, const Format& format, const Shape& shape, std::uint64_t key) {
  Matrix matrix(format, shape);
  const MutableMatrixView into = matrix.mutable_view();
  const Carrier carrier(format);
  // Integers get a spread that uses their range.
  const double spread = format.is_integer() ? std::ldexp(0.25, format.fraction_bits) : 1;
  for_each_element(shape, [&](const Position& at) {
    into.set_code(at, carrier.narrow(spread * variate(distribution, key_at(key, at))));
  });
  return matrix;
}

Operands Sample::operands(const Unit& unit) const {
  return given_ ? *given_ : with_neutral_scales(unit, {a_, b_});
}

std::vector<Index> Setup::lengths() const {
  return input_.operands ? std::vector{input_.operands->b.shape.rows} : integers("k", 1);
}

Sample Setup::sample(const Unit& unit, Index k, const Format& format) const {
  if (input_.operands) return Sample(*input_.operands);
  const auto distribution = choice<Distribution>("distribution");
  const Index size = integer("size", 1);
  Matrix a = draw(distribution, format, {1, size, k}, mix(seed(), 0));
  if (unit.is_sparse()) {
    for_each_element({1, size, k / 2}, [&](const Position& at) {
      a.set_code({0, at.row, 2 * at.column + 1}, 0);
    });
  }
  return {std::move(a), draw(distribution, format, {1, k, size}, mix(seed(), 1))};
}

Sample Setup::sample(const Unit& unit, Index k) const {
  const Format& format = unit.model.a;
  return sample(unit, k, format.is_integer() ? format : holds(f32, format) ? f32 : f64);
}

std::string Setup::describe_data() const {
  if (input_.operands) return concat("A ", input_.operands->a.shape, " by B ", input_.operands->b.shape);
  const std::vector<Index> all = lengths();
  return concat(choice<Distribution>("distribution"), " operands, M = N = ", integer("size", 1),
                all.size() == 1 ? concat(", K = ", all.front()) : "");
}

StudyOptions data_options(std::string lengths, std::string size) {
  const bool several = lengths.find(',') != std::string::npos;
  return {
      {"k", std::move(lengths), several ? "Lengths of the dot products" : "The length of the dot products"},
      {"size", std::move(size), "The rows and columns of the result"},
      {"distribution", "normal",
       "Of random operands: normal, uniform (from 0 to 1) or lognormal (of either sign)"},
      seed_option()};
}

}  // namespace tcnum::detail::lab
