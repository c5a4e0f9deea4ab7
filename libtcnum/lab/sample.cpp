// A study's operands.
#include <cmath>
#include <numbers>

#include "format/carrier.hpp"
#include "format/elements.hpp"
#include "infer/search/dot.hpp"
#include "lab/setup.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

double variate(const RandomData& data, std::uint64_t key) {
  const auto uniform = [&](std::uint64_t word) {
    return static_cast<double>(mix(key, word) >> 11) * 0x1p-53;
  };
  // Box and Muller's method, as std::normal_distribution differs from one library to the next.
  const auto normal = [&](std::uint64_t word) {
    return std::sqrt(-2 * std::log(1 - uniform(word))) * std::cos(2 * std::numbers::pi * uniform(word + 1));
  };
  const auto signed_exp = [&](double x) { return std::copysign(std::exp(x), uniform(2) - 0.5); };
  const auto [low, high] = data.range.value_or(std::pair(0.0, 1.0));
  const double factor = data.spread == 0 ? 1 : std::exp(data.spread * normal(3));
  switch (data.distribution) {
    case Distribution::normal: return factor * normal(0);
    case Distribution::uniform: return factor * std::lerp(low, high, uniform(0));
    case Distribution::lognormal: return factor * signed_exp(normal(0));
    default: return factor * signed_exp(std::lerp(std::log(low), std::log(high), uniform(0)));
  }
}

}  // namespace

EnumNames enum_names(Distribution /*unused*/) {
  static constexpr std::string_view names[] = {"normal", "uniform", "lognormal", "loguniform"};
  return {"distribution", names};
}

Matrix draw(const RandomData& data, const Format& format, const Shape& shape, std::uint64_t key) {
  Matrix matrix(format, shape);
  const MutableMatrixView into = matrix.mutable_view();
  const Carrier carrier(format);
  // Unless a range was chosen, integers are scaled to use their format's.
  const double scale = format.is_integer() && !data.range ? std::ldexp(0.25, format.fraction_bits) : 1;
  for_each_element(shape, [&](const Position& at) {
    into.set_code(at, carrier.narrow(scale * variate(data, key_at(key, at))));
  });
  return matrix;
}

Operands Sample::operands(const Unit& unit) const {
  return given_ ? *given_ : with_neutral_scales(unit, {a_, b_});
}

std::vector<Index> Setup::lengths() const {
  return input_.operands ? std::vector{input_.operands->b.shape.rows} : integers("k", 1);
}

RandomData Setup::random_data() const {
  RandomData data{choice<Distribution>("distribution"), {}, real("spread")};
  if (data.spread < 0) fail("option spread is ", data.spread, "; it must not be negative");
  const bool is_logarithmic = data.distribution == Distribution::loguniform;
  if (!is_given("range") && !is_logarithmic) return data;
  if (!is_logarithmic && data.distribution != Distribution::uniform)
    fail("option range needs the distribution uniform or loguniform, and not ", data.distribution);
  const std::vector<double> ends = reals("range");
  if (ends.size() != 2 || ends[0] > ends[1] || (is_logarithmic && ends[0] <= 0))
    fail("option range must be two rising", is_logarithmic ? " positive" : "",
         " numbers, such as 0.001,1000");
  data.range = {ends[0], ends[1]};
  return data;
}

Sample Setup::sample(const Unit& unit, Index k, const Format& format) const {
  if (input_.operands) return Sample(*input_.operands);
  const RandomData data = random_data();
  const Index size = integer("size", 1);
  Matrix a = draw(data, format, {1, size, k}, mix(seed(), 0));
  if (unit.is_sparse()) {
    const Index run = unit.sparsity == Sparsity::four_of_eight ? 2 : 1;
    for_each_element({1, size, k / 2}, [&](const Position& at) {
      a.set_code({0, at.row, std::min(k - 1, (at.column / run * 2 + 1) * run + at.column % run)}, 0);
    });
  }
  return {std::move(a), draw(data, format, {1, k, size}, mix(seed(), 1))};
}

Sample Setup::sample(const Design& design, Index k) const {
  const Unit unit = apparent_unit(design.unit, design.schedule);
  const Format& format = unit.model.a;
  return sample(unit, k, format.is_integer() ? format : holds(f32, format) ? f32 : f64);
}

bool Setup::has_symmetric_data() const {
  if (input_.operands) return false;
  const RandomData data = random_data();
  return data.distribution != Distribution::uniform ||
         (data.range && data.range->first == -data.range->second);
}

std::string Setup::describe_data() const {
  if (input_.operands) return concat("A ", input_.operands->a.shape, " by B ", input_.operands->b.shape);
  const std::vector<Index> all = lengths();
  const RandomData data = random_data();
  return concat(data.distribution, " operands",
                data.range ? concat(" from ", data.range->first, " to ", data.range->second) : "",
                data.spread > 0 ? concat(" with a spread of ", data.spread) : "",
                ", M = N = ", integer("size", 1), all.size() == 1 ? concat(", K = ", all.front()) : "");
}

StudyOptions data_options(std::string lengths, std::string size) {
  const bool several = lengths.find(',') != std::string::npos;
  const StudyOption k{"k", std::move(lengths),
                      several ? "Lengths of the dot products" : "The length of the dot products"};
  const StudyOptions shape{
      {"size", std::move(size), "The rows and columns of the result"},
      {"distribution", "normal",
       "Of random operands: normal, uniform (by default from 0 to 1), or lognormal or loguniform (of either "
       "sign)"},
      {"range", "", "The least and the largest of uniform operands, or of the magnitudes of loguniform ones"},
      {"spread", "0", "Multiplies each operand by exp(spread * a standard normal number)"}};
  return joined({{k}, in_group("Random operands", shape), {seed_option()}});
}

}  // namespace tcnum::detail::lab
