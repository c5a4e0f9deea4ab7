#include "tcnum/multiword.hpp"

#include <cmath>

#include "format/carrier.hpp"
#include "format/elements.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::detail {
namespace {

constexpr int most_words = 64;

struct WordPair {
  int a;
  int b;

  int weight() const { return a + b; }
};

/// The pairs to multiply, the least significant first.
std::vector<WordPair> word_pairs(const Multiword& scheme) {
  const int words = scheme.words;
  if (words < 1 || words > most_words) fail("words is ", words, "; it must be 1 to ", most_words);
  if (scheme.products < 0 || scheme.products > words * words)
    fail("products is ", scheme.products, "; with ", words, " words it must be 0 to ", words * words);
  std::vector<WordPair> pairs;
  for (int weight = 0; weight < 2 * words - 1; ++weight) {
    for (int a = std::max(0, weight - words + 1); a <= std::min(weight, words - 1); ++a)
      pairs.push_back({a, weight - a});
  }
  pairs.resize(scheme.products > 0 ? scheme.products : words * (words + 1) / 2);
  std::reverse(pairs.begin(), pairs.end());
  return pairs;
}

/// The result, as it is gathered outside the unit.
class OutsideSum {
 public:
  OutsideSum(const Format& format, const Shape& shape) : registers_(format), sum_(format, shape) {}

  /// Replaces each output x by `change(position, x)`, rounded.
  void update(auto change) {
    const Carrier carrier(sum_.format());
    for_each_element(sum_.shape(), [&](const Position& at) {
      const double x = registers_.load(change(at, carrier.widen(sum_.code(at))));
      sum_.set_code(at, std::isnan(x) ? default_nan(sum_.format()) : carrier.narrow(x));
    });
  }

  void add(const MatrixView& part, int exponent) {
    update([&](const Position& at, double x) {
      return x + std::ldexp(registers_.load(part.value(at)), exponent);
    });
  }

  Matrix finish(const Problem& problem) {
    if (problem.chain_c) add(problem.chain_c->view, 0);
    return std::move(sum_);
  }

 private:
  Registers registers_;
  Matrix sum_;
};

// Floating-point words.

/// Word i is scaled by 2^(i * shift).
std::vector<Matrix> split_into_words(const MatrixView& operand, const Format& format, const Multiword& scheme,
                                     int shift, std::uint64_t stream) {
  std::vector<Matrix> words(scheme.words, Matrix(format, operand.shape));
  const Carrier carrier(format);
  for_each_element(operand.shape, [&](const Position& at) {
    double rest = operand.value(at);
    std::uint64_t key = stream;
    for (Matrix& word : words) {
      key = mix(key, 0);
      const Code code = carrier.narrow(rest, conversion_at({scheme.rounding, Overflow::ieee, key}, at));
      word.set_code(at, code);
      const double taken = carrier.widen(code);
      rest = std::isfinite(taken) && std::isfinite(rest) ? std::ldexp(rest - taken, shift) : 0;
    }
  });
  return words;
}

/// Lays `parts`, each M x K, along one longer k: an instruction's worth of each in turn.
Matrix interleave(const std::vector<MatrixView>& parts, Index instruction_k) {
  const Shape shape = parts.front().shape;
  const Index count = std::ssize(parts);
  Matrix all(parts.front().format,
             {shape.batches, shape.rows, count * round_up(shape.columns, instruction_k)});
  for (Index p = 0; p < count; ++p) {
    for_each_element(shape, [&](const Position& at) {
      const Index k = (at.column / instruction_k * count + p) * instruction_k + at.column % instruction_k;
      all.set_code({at.batch, at.row, k}, parts[p].code(at));
    });
  }
  return all;
}

Matrix words_inside(const Unit& unit, const Operands& operands, const Multiword& scheme,
                    const std::vector<WordPair>& pairs, const Execution& execution) {
  const std::vector<Matrix> a = split_into_words(operands.a, unit.model.a, scheme, 0, 0);
  const std::vector<Matrix> b = split_into_words(operands.b, unit.model.b, scheme, 0, 1);
  std::vector<MatrixView> a_parts;
  std::vector<MatrixView> b_parts;
  for (const WordPair& pair : pairs) {
    a_parts.push_back(a[pair.a]);
    b_parts.push_back(b[pair.b].view().transposed());
  }
  const Matrix long_a = interleave(a_parts, unit.k);
  const Matrix long_b = interleave(b_parts, unit.k);
  return matmul(unit, {long_a, long_b.view().transposed(), operands.c}, {}, execution);
}

/// A word's product has one batch if A and B have, even where C has more.
MatrixView for_each_batch(const Matrix& part) {
  MatrixView repeated = part;
  if (part.shape().batches == 1) repeated.strides.batch = 0;
  return repeated;
}

Matrix words_outside(const Unit& unit, const Operands& operands, const Problem& problem,
                     const Multiword& scheme, const std::vector<WordPair>& pairs,
                     const Execution& execution) {
  const Model& model = unit.model;
  const std::vector<Matrix> a = split_into_words(operands.a, model.a, scheme, model.a.fraction_bits, 0);
  const std::vector<Matrix> b = split_into_words(operands.b, model.b, scheme, model.b.fraction_bits, 1);
  const Format out = holds(f32, model.accumulation.format) ? f32 : f64;
  const Schedule schedule{.promote_every = scheme.accumulate == Accumulate::outside ? unit.k : 0, .out = out};
  OutsideSum sum(out, problem.shape);
  for (const WordPair& pair : pairs) {
    sum.add(for_each_batch(matmul(unit, {a[pair.a], b[pair.b]}, schedule, execution)),
            -pair.a * model.a.fraction_bits - pair.b * model.b.fraction_bits);
  }
  return sum.finish(problem);
}

// Integer words.

/// Each row of a matrix as 2^exponent * sum(digits[i] * 2^(-(i + 1) * bits)), cut toward zero.
class RowDigits {
 public:
  RowDigits(const MatrixView& operand, const Format& format, int words, int bits)
      : shape_(operand.shape),
        digits_(words, Matrix(format, shape_)),
        exponents_(static_cast<std::size_t>(shape_.batches * shape_.rows), no_exponent) {
    for_each_element(shape_, [&](const Position& at) {
      std::optional<int>& top = exponents_[at.batch * shape_.rows + at.row];
      const Number x = unpack(operand.format, operand.code(at));
      top = top && x.is_finite() ? std::optional(std::max(*top, lead(x) + 1)) : std::nullopt;
    });
    for_each_element(shape_, [&](const Position& at) {
      const std::optional<int> top = exponent(at.batch, at.row);
      double rest = top ? std::ldexp(operand.value(at), -*top) : 0;
      for (Matrix& word : digits_) {
        double digit = 0;
        rest = std::modf(std::ldexp(rest, bits), &digit);
        word.set_code(at, from_double(format, digit));
      }
    });
  }

  /// Nothing for a row with an infinity or a NaN.
  std::optional<int> exponent(Index batch, Index row) const {
    return exponents_[(shape_.batches == 1 ? 0 : batch) * shape_.rows + row];
  }

  MatrixView part(int word, Index begin, Index length) const {
    return digits_[word].view().slice({0, 0, begin}, {shape_.batches, shape_.rows, length});
  }

 private:
  Shape shape_;
  std::vector<Matrix> digits_;
  std::vector<std::optional<int>> exponents_;
};

Matrix ozaki_product(const Unit& unit, const Operands& operands, const Problem& problem,
                     const Multiword& scheme, std::span<const WordPair> pairs, const Execution& execution) {
  const Model& model = unit.model;
  const int bits = std::min(model.a.fraction_bits, model.b.fraction_bits);
  if (!model.a.is_signed || !model.b.is_signed || !model.accumulation.format.is_signed || bits == 0) {
    fail("the unit multiplies ", model.a, " by ", model.b, " into ", model.accumulation.format,
         "; Ozaki's scheme needs signed integers, such as s8 into s32");
  }
  const RowDigits a(operands.a, model.a, scheme.words, bits);
  const RowDigits b(operands.b.transposed(), model.b, scheme.words, bits);
  const auto room = static_cast<Index>(model.accumulation.format.max_code() >> 2 * bits);

  OutsideSum sum(f64, problem.shape);
  while (!pairs.empty()) {
    const int weight = pairs.front().weight();
    const auto same_weight = [&](const WordPair& pair) { return pair.weight() == weight; };
    const Index sharing =
        scheme.accumulate == Accumulate::inside ? std::count_if(pairs.begin(), pairs.end(), same_weight) : 1;
    const Index safe_length = room / sharing;
    if (safe_length == 0)
      fail("an accumulator in ", model.accumulation.format, " is too narrow for these products of digits");
    for (Index begin = 0; begin < problem.k; begin += safe_length) {
      const Index length = std::min(safe_length, problem.k - begin);
      std::optional<Matrix> part;
      for (const WordPair& pair : pairs.first(sharing)) {
        part = matmul(unit, {a.part(pair.a, begin, length), b.part(pair.b, begin, length).transposed(), part},
                      {}, execution);
      }
      sum.add(for_each_batch(*part), -(weight + 2) * bits);
    }
    pairs = pairs.subspan(sharing);
  }
  sum.update([&](const Position& at, double x) {
    const std::optional<int> row = a.exponent(at.batch, at.row);
    const std::optional<int> column = b.exponent(at.batch, at.column);
    return row && column ? std::ldexp(x, *row + *column) : std::nan("");
  });
  return sum.finish(problem);
}

}  // namespace
}  // namespace tcnum::detail

namespace tcnum {

EnumNames enum_names(Accumulate /*unused*/) {
  static constexpr std::string_view names[] = {"inside", "separate", "outside"};
  return {"place of accumulation", names};
}

Matrix multiword_matmul(const Unit& unit, const Operands& operands, const Multiword& scheme,
                        const Execution& execution) {
  using namespace detail;
  const detail::FloatEnvironment environment;
  validate(unit);
  if (unit.is_sparse() || unit.model.scaling)
    detail::fail("a multiword product takes a dense, unscaled unit; this one is ",
                 unit.is_sparse() ? "sparse" : "block-scaled");
  if (operands.a_index || operands.a_scale || operands.b_scale || operands.bias)
    detail::fail("a multiword product takes A, B and C alone: no indices, scales or bias");
  const std::vector<WordPair> pairs = word_pairs(scheme);
  const BoundProduct product(neutral_unit(), operands, {});

  if (unit.model.a.is_integer())
    return ozaki_product(unit, operands, product.problem, scheme, pairs, execution);
  if (scheme.accumulate == Accumulate::inside) return words_inside(unit, operands, scheme, pairs, execution);
  return words_outside(unit, operands, product.problem, scheme, pairs, execution);
}

std::string to_string(const Multiword& scheme) {
  return detail::concat("words=", scheme.words, " products=", scheme.products,
                        " accumulate=", scheme.accumulate, " rounding=", scheme.rounding);
}

}  // namespace tcnum
