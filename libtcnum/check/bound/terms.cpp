#include "check/bound/terms.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "check/bound/loss.hpp"
#include "reference/datapath.hpp"
#include "support/progress.hpp"

namespace tcnum::detail {
namespace {

double finite_magnitude(double x) { return std::isfinite(x) ? std::fabs(x) : 0; }

/// Bounds |x * y| although the product may underflow.
double product_bound(double x, double y) { return x == 0 || y == 0 ? 0 : std::fabs(x * y) + DBL_MIN; }

}  // namespace

TermReader::Element TermReader::decode(const Source& source, const Position& at, double least,
                                       Subnormals subnormals) {
  const Code code = source.code(at);
  const double value = to_double(flushed(unpack(source.format, code), source.format, subnormals));
  const bool as_given = source.view.format == source.format && subnormals == Subnormals::keep;
  return {value, value == 0 || !std::isfinite(value) ? 0 : std::max(std::fabs(value), least),
          as_given ? 0 : std::fabs(source.view.value(at) - value)};
}

bool TermReader::is_full(const Lines& lines) const {
  return std::ssize(lines) >= std::max(tile(problem_.k).rows * divide_up(problem_.k, chunk), Index{1}) ||
         std::ssize(lines) * std::min(problem_.k, chunk) > most_cached;
}

const TermReader::Line& TermReader::row(const Position& at, Index first) {
  const std::array key{at.batch, at.row, first};
  if (const auto found = rows_.find(key); found != rows_.end()) return found->second;
  if (is_full(rows_)) rows_.clear();
  const Inputs& inputs = problem_.inputs;
  const Model& model = problem_.model();
  const double least = least_magnitude(model, model.a);
  const Index halving = inputs.a_index ? 2 : 1;
  const Index end = std::min(inputs.a.view.shape.columns, (first + chunk) / halving);
  Line& line = rows_[key];
  for (Position stored{at.batch, at.row, first / halving}; stored.column < end; ++stored.column) {
    const Index k = inputs.a_index ? inputs.sparse_k(stored) : stored.column;
    line.push_back(k < problem_.k ? decode(inputs.a, stored, least, model.multiplication.operand_subnormals)
                                  : Element{});
    line.back().k = std::min(k, problem_.k) - first;
  }
  return line;
}

const TermReader::Line& TermReader::column(const Position& at, Index first) {
  const std::array key{at.batch, at.column, first};
  if (const auto found = columns_.find(key); found != columns_.end()) return found->second;
  if (is_full(columns_)) columns_.clear();
  const Model& model = problem_.model();
  const double least = least_magnitude(model, model.b);
  Line& line = columns_[key];
  line.reserve(std::min(problem_.k - first, chunk) + 1);
  for (Index k = first; k < std::min(problem_.k, first + chunk); ++k)
    line.push_back(
        decode(problem_.inputs.b, {at.batch, k, at.column}, least, model.multiplication.operand_subnormals));
  line.emplace_back();  // What a sparse A's padding meets.
  return line;
}

/// The stretch of k over which no scale changes.
Index TermReader::run_length() const {
  if (problem_.model().scaling) return problem_.model().scaling->block;
  const auto side = [](const std::optional<BlockScales>& scales) { return scales ? scales->layout.k : 0; };
  const Index run = std::gcd(side(problem_.a_scale), side(problem_.b_scale));
  return run > 0 ? run : problem_.k;
}

void TermReader::add_run(Terms& terms, const Position& at, Index begin, Index end) {
  checkpoint(end - begin);
  const Index first = begin / chunk * chunk;
  const Line& a = row(at, first);
  const Line& b = column(at, first);
  const Index halving = problem_.inputs.a_index ? 2 : 1;
  const Index last = end == problem_.k ? std::ssize(a) : (end - first) / halving;
  Magnitudes run;
  double change = 0;
  for (Index i = (begin - first) / halving; i < last; ++i) {
    const Element& x = a[i];
    const Element& y = b[x.k];
    const double magnitude = x.magnitude * y.magnitude;
    run.sum += x.value * y.value;
    run.products += magnitude;
    run.largest = std::max(run.largest, magnitude);
    change += x.change * (y.magnitude + y.change) + x.magnitude * y.change;
  }
  // Products of doubles may underflow.
  double uncertainty = static_cast<double>(end - begin) * DBL_MIN;
  run.products += uncertainty;
  run.largest += DBL_MIN;

  const auto scale = [&](double x, double y, double bound) {
    uncertainty = uncertainty * bound + (run.products + 1) * DBL_MIN;
    run = {run.sum * (x * y), product_bound(run.products, bound), 0, product_bound(run.largest, bound)};
    change *= bound;
  };
  const auto gather = [&](Magnitudes& whole) {
    whole = {whole.sum + run.sum, whole.products + run.products, 0, std::max(whole.largest, run.largest)};
  };
  if (const auto& scaling = problem_.model().scaling) {
    const double least = std::ldexp(1.0, scaling->format.min_exponent());
    const Index block = begin / scaling->block;
    const Element x = decode(*problem_.inputs.a_scale, {at.batch, at.row, block}, least, Subnormals::keep);
    const Element y = decode(*problem_.inputs.b_scale, {at.batch, block, at.column}, least, Subnormals::keep);
    const double rescaled = (run.products + change) * (product_bound(x.change, y.magnitude + y.change) +
                                                       product_bound(x.magnitude, y.change));
    scale(x.value, y.value, product_bound(x.magnitude, y.magnitude));
    change += rescaled;
  }
  gather(terms.inner);

  const double alpha = problem_.epilogue.alpha;
  const auto [a_scale, b_scale] = problem_.scales_at(at, begin);
  scale(a_scale, b_scale, product_bound(finite_magnitude(a_scale), finite_magnitude(b_scale)));
  scale(alpha, 1, finite_magnitude(alpha));
  gather(terms.outer);
  terms.uncertainty += uncertainty;
  terms.conversion += change;
  const auto at_least_one = [](double x) { return std::max(1.0, std::fabs(x)); };
  terms.gain = std::max(terms.gain, at_least_one(alpha) * at_least_one(a_scale) * at_least_one(b_scale));
}

void TermReader::add_addends(Terms& terms, const Position& at) const {
  const auto add = [](Magnitudes& to, double term) {
    to.sum += term;
    to.addends += finite_magnitude(term);
  };
  const Epilogue& epilogue = problem_.epilogue;
  // A kernel that scales nothing is free to start its chain from the bias or from C.
  const bool unscaled = epilogue.alpha == 1 && !problem_.a_scale && !problem_.b_scale;
  const auto add_late = [&](double term) {
    add(terms.outer, term);
    if (unscaled) add(terms.inner, term);
  };
  if (problem_.chain_c) {
    const double c = problem_.chain_c->view.value(at);
    const auto [a_scale, b_scale] = problem_.scales_at(at, 0);
    add(terms.inner, c);
    add(terms.outer, c * (a_scale * b_scale) * epilogue.alpha);
    terms.gain = std::max(terms.gain, std::fabs(a_scale * b_scale * epilogue.alpha));
  }
  if (problem_.epilogue.c) {
    const double c = problem_.epilogue.c->value(at);
    add_late(epilogue.beta * c);
    terms.amplitude = std::max(1.0, finite_magnitude(c)) * std::max(1.0, std::fabs(epilogue.beta));
  }
  if (problem_.epilogue.bias) add_late(problem_.epilogue.bias->value(at));
}

Terms TermReader::terms_of(const Position& at) {
  Terms terms;
  const Index run = run_length();
  for (Index begin = 0, end = 0; begin < problem_.k; begin = end) {
    end = std::min({round_up(begin + 1, run), round_up(begin + 1, chunk), problem_.k});
    add_run(terms, at, begin, end);
  }
  // Even an empty sum is multiplied by alpha, which may not be finite.
  if (problem_.k == 0) terms.outer.sum = 0 * problem_.epilogue.alpha;
  add_addends(terms, at);
  terms.amplitude += terms.gain * (1 + terms.inner.products + terms.inner.addends);
  const double roundings = static_cast<double>(problem_.k) + 8;
  terms.uncertainty += roundings * DBL_EPSILON * (terms.outer.products + terms.outer.addends) + DBL_MIN;
  return terms;
}

}  // namespace tcnum::detail
