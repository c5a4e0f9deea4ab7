#include "check/verdict/expectation.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_set>

namespace tcnum::detail {
namespace {

/// Exact values that differ only by their own evaluation have the same.
Code key_of(double exact) { return (std::bit_cast<Code>(std::fabs(exact)) + 0x8000) >> 16; }

Code key_of_sum(const Expectation& each) { return key_of(each.bare_sum.value_or(each.exact)); }

/// Those whose exact sum at least four outputs have, with either sign.
std::vector<bool> find_repeated(std::span<const Expectation> all) {
  std::vector<Code> keys(all.size());
  std::ranges::transform(all, keys.begin(), key_of_sum);
  std::ranges::sort(keys);
  std::unordered_set<Code> common;
  for (std::size_t n = 3; n < keys.size(); ++n) {
    if (keys[n] == keys[n - 3]) common.insert(keys[n]);
  }
  std::vector<bool> repeated(all.size());
  for (std::size_t n = 0; n < all.size(); ++n) repeated[n] = common.contains(key_of_sum(all[n]));
  return repeated;
}

/// Mean squares of errors, each over its output's size.
class RelativeErrors {
 public:
  struct Mean {
    double sum = 0;
    double count = 0;

    /// 0 if chance could have made it of errors whose RMS is `least`.
    double beyond(double least) const {
      const double chance = least * (std::sqrt(count) + 3);
      return sum > chance * chance ? sum / count : 0;
    }
  };

  explicit RelativeErrors(const Shape& shape)
      : shape_(shape), rows_(shape.batches * shape.rows), columns_(shape.batches * shape.columns) {}

  /// The whole, and the output's row and column.
  std::array<Mean*, 3> around(const Position& at) {
    return {&whole_, &rows_[at.batch * shape_.rows + at.row],
            &columns_[at.batch * shape_.columns + at.column]};
  }

 private:
  Shape shape_;
  Mean whole_;
  std::vector<Mean> rows_;
  std::vector<Mean> columns_;
};

}  // namespace

double ulp_at(const Format& format, double x) {
  if (format.is_integer()) return 1;
  const int exponent = static_cast<int>(std::bit_cast<Code>(std::fabs(x)) >> f64.fraction_bits) - f64.bias;
  const int last = std::max(exponent, format.min_exponent()) - format.fraction_bits;
  return last > -f64.bias ? std::bit_cast<double>(static_cast<Code>(last + f64.bias) << f64.fraction_bits)
                          : std::ldexp(1, last);
}

double rounding_deviation(Rounding rounding) {
  return std::sqrt(rounding == Rounding::rne || rounding == Rounding::rna ? 1.0 / 12 : 1.0 / 3);
}

Index count_distinct(std::span<const Expectation> all) {
  std::unordered_set<Code> keys;
  for (std::size_t n = 0; n < all.size() && keys.size() < 4096; ++n) keys.insert(key_of(all[n].exact));
  return std::ssize(keys);
}

Calibration::Calibration(const CheckedOutputs& outputs, double least)
    : outputs_(outputs), least_(least), squares_(outputs.size()) {}

void Calibration::add(std::span<const Expectation> all, std::span<const double> results) {
  RelativeErrors errors(outputs_.shape());
  outputs_.for_each([&](Index n, const Position& at) {
    if (all[n].size == 0 || std::isinf(all[n].deviation)) return;
    const double error = (results[n] - all[n].exact) / all[n].size;
    if (!std::isfinite(error)) return static_cast<void>(squares_[n] = HUGE_VAL);
    squares_[n] = std::max(squares_[n], RelativeErrors::Mean{error * error, 1}.beyond(least_) / 4);
    for (RelativeErrors::Mean* mean : errors.around(at)) *mean = {mean->sum + error * error, mean->count + 1};
  });
  outputs_.for_each([&](Index n, const Position& at) {
    for (const RelativeErrors::Mean* mean : errors.around(at))
      squares_[n] = std::max(squares_[n], mean->beyond(least_));
  });
}

double Calibration::typical_ratio() const {
  const double sum = std::accumulate(squares_.begin(), squares_.end(), 0.0);
  return std::max(least_, std::sqrt(sum / static_cast<double>(squares_.size())));
}

void Calibration::apply(std::span<Expectation> all, Effort effort) const {
  // Few outputs give only a rough figure.
  const auto caution_for = [](Index count) { return 1 + 4 / std::sqrt(static_cast<double>(count)); };
  const double caution = caution_for(std::ssize(all));
  // The errors of repeated outputs do not average out, so each is held to what one alone may reach.
  const std::vector<bool> repeated =
      effort == Effort::thorough ? find_repeated(all) : std::vector<bool>(all.size());
  const double of_repeated = std::max(3.0, caution_for(count_distinct(all)));
  for (std::size_t n = 0; n < all.size(); ++n) {
    const double seen = std::sqrt(squares_[n]);
    const double error =
        all[n].size * (repeated[n] ? of_repeated * std::max(least_, seen) : std::max(least_, caution * seen));
    all[n].deviation =
        std::isinf(seen) ? HUGE_VAL : std::sqrt(all[n].deviation * all[n].deviation + error * error);
  }
}

void allow_for_store(std::span<Expectation> all, const Format& format, Rounding rounding) {
  const double storing = rounding_deviation(rounding);
  const double largest = to_double(format, format.max_code());
  const double lowest = format.is_signed ? -largest : 0;
  for (Expectation& each : all) {
    const double stored = storing * ulp_at(format, std::fabs(each.value) + each.deviation);
    const bool is_in_range =
        each.value + 16 * each.deviation <= largest && each.value - 16 * each.deviation >= lowest;
    each.deviation = is_in_range
                         ? std::max(std::sqrt(each.deviation * each.deviation + stored * stored), stored)
                         : HUGE_VAL;
  }
}

}  // namespace tcnum::detail
