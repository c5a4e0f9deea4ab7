// One block, by the rules of docs/reference/arithmetic.md and in its notation.
#include "oracle/block.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "oracle/formats.hpp"
#include "oracle/oracle.hpp"

namespace tcnum::oracle {
namespace {

struct Product {
  Real p;
  int tag = Real::minus_infinity;
  int tag_of_scales = 0;
};

using Products = std::vector<Product>;

int tag_in(const Format& format, const Real& x) { return std::max(x.lead(), least_normal_exponent(format)); }

Real floor_to(const Real& x, int n) { return x.on_grid(n, Rounding::rd); }

Real flush(Subnormals rule, const Format& format, const Real& x) {
  const bool tiny = x.is_finite() && x.lead() < least_normal_exponent(format);
  if (!tiny || rule == Subnormals::keep) return x;
  return rule == Subnormals::flush ? x * 0 : 0;
}

Real round_and_flush(const Format& format, const Real& x, Rounding rounding, Subnormals rule,
                     Overflow overflow = Overflow::ieee) {
  if (rule == Subnormals::keep) return rounded(format, x, rounding, overflow);
  const Real unbounded = x.on_grid(x.lead() - format.fraction_bits, rounding);
  return rounded(format, flush(rule, format, unbounded), rounding, overflow);
}

Product multiply(const Model& model, const Pair& pair) {
  const Multiplication& how = model.multiplication;
  const Real a = flush(how.operand_subnormals, model.a, value_of(model.a, pair.a));
  const Real b = flush(how.operand_subnormals, model.b, value_of(model.b, pair.b));
  Product made{how.exclusive_or ? (a + -b).magnitude() : a * b};
  if (model.scaling) {
    made.p = made.p * pair.a_scale * pair.b_scale;
    made.tag_of_scales =
        tag_in(model.scaling->format, pair.a_scale) + tag_in(model.scaling->format, pair.b_scale);
  }
  if (how.overflow != ProductOverflow::finite &&
      made.p.lead() > largest_exponent(model.accumulation.format)) {
    made.p = how.overflow == ProductOverflow::infinite ? made.p * INFINITY : INFINITY;
  }
  if (how.format) made.p = round_and_flush(*how.format, made.p, how.rounding, how.product_subnormals);
  if (made.p.is_zero()) return made;

  if (how.format) {
    made.tag = tag_in(*how.format, made.p);
  } else if (const auto* way = std::get_if<Interleaved>(&model.summation)) {
    made.tag = tag_in(way->widened, a) + tag_in(way->widened, b) + made.tag_of_scales;
  } else {
    made.tag = tag_in(model.a, a) + tag_in(model.b, b) + made.tag_of_scales;
  }
  return made;
}

int top_tag(const Products& products) {
  int top = Real::minus_infinity;
  for (const Product& each : products) top = std::max(top, each.tag);
  return top;
}

Real exact_sum(const Products& products) {
  Real sum;
  for (const Product& each : products) sum = sum + each.p;
  return sum;
}

Real sum_on_grid(const Products& products, int n, Rounding rounding) {
  Real sum;
  for (const Product& each : products) sum = sum + each.p.on_grid(n, rounding);
  return sum;
}

/// Product k joins the group `group_of(k)`.
std::vector<Products> partition(const Products& products, auto group_of) {
  std::vector<Products> groups;
  for (int k = 0; k < std::ssize(products); ++k) {
    const auto group = static_cast<std::size_t>(group_of(k));
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(products[k]);
  }
  return groups;
}

std::vector<Products> runs_of(const Products& products, int length) {
  return partition(products, [&](int k) { return k / length; });
}

/// The places of each chain's products, in the order that it takes them.
std::vector<std::deque<int>> chains_of(const Sequential& way, int count) {
  std::vector<std::deque<int>> chains(way.chains);
  for (int k = 0; k < count; ++k)
    way.descending ? chains[k % way.chains].push_front(k) : chains[k % way.chains].push_back(k);
  return chains;
}

Real add_in(const Sequential& way, const Real& x, const Real& y) {
  return round_and_flush(way.format, ieee_sum(x, y, way.rounding), way.rounding, way.subnormals);
}

/// Each call operator is one way of summing, short of the accumulator's rounding.
struct Adder {
  const Accumulation& accumulation;
  const Products& products;
  Real c;

  int c_tag() const { return tag_in(accumulation.format, c); }

  /// Gives the ways that round only once IEEE's infinities, NaNs and signs of zero.
  Real in_one_step(auto finite_sum) const {
    Real exact = c + exact_sum(products);
    if (!exact.is_finite()) return exact;
    Real sum = finite_sum();
    if (!sum.is_zero()) return sum;
    Real signs = c * 0;
    for (const Product& each : products) signs = ieee_sum(signs, each.p * 0, accumulation.rounding);
    return signs;
  }

  Real fuse(const Fused& way, const Products& terms) const {
    int e = std::max(top_tag(terms), way.exponent_floor.value_or(Real::minus_infinity));
    if (!c.is_zero()) e = std::max(e, c_tag());
    const int n = e - way.alignment_bits;
    return c.on_grid(n, way.alignment_rounding) + sum_on_grid(terms, n, way.alignment_rounding);
  }

  Real operator()(const Fused& way) const {
    return in_one_step([&] { return fuse(way, products); });
  }

  Real operator()(const Grouped& way) const {
    return in_one_step([&] {
      Products terms;
      for (const Products& run : runs_of(products, way.run)) {
        const bool counts =
            std::any_of(run.begin(), run.end(), [](const Product& x) { return !x.p.is_zero(); });
        if (counts) terms.push_back({exact_sum(run), run[0].tag_of_scales});
      }
      return fuse(way.fused, terms);
    });
  }

  Real operator()(const Interleaved& way) const {
    Real passed;
    for (const Products& pass : partition(products, [&](int k) { return k / way.run % 2; })) {
      const Real sum = Adder{accumulation, pass, passed}(way.fused);
      passed = rounded(accumulation.format, sum, way.pass_rounding, Overflow::infinity) + 0;
    }
    return ieee_sum(passed, c, accumulation.rounding);
  }

  Real operator()(const Staged& way) const {
    return in_one_step([&] {
      const int count = static_cast<int>(products.size()) / way.group_size;
      Real s;
      int t = Real::minus_infinity;
      for (const Products& group :
           partition(products, [&](int k) { return way.strided_groups ? k % count : k / way.group_size; })) {
        const Real sj = sum_on_grid(group, top_tag(group) - way.product_bits, way.product_rounding);
        t = std::max(t, top_tag(group));
        s = floor_to(s, t - way.merge_bits) + floor_to(sj, t - way.merge_bits);
      }
      const int e = std::max(t, c_tag());
      Real v = floor_to(s, e - way.sum_bits);
      if (!way.addend_cutoff || e - c_tag() <= *way.addend_cutoff) v = v + floor_to(c, e - way.addend_bits);
      return way.normalised_bits ? floor_to(v, tag_in(accumulation.format, v) - *way.normalised_bits) : v;
    });
  }

  Real operator()(const Windowed& way) const {
    return in_one_step([&] {
      const int g = std::max(top_tag(products) - way.product_bits, c_tag() - way.addend_bits);
      const bool dropped =
          c.magnitude() < Real(1).times_two_to(g) && g > least_normal_exponent(accumulation.format);
      Real v = dropped ? 0 : floor_to(c, g);
      for (const Products& group : runs_of(products, way.group_size)) {
        v = v + floor_to(sum_on_grid(group, top_tag(group) - way.product_bits, Rounding::rd), g);
      }
      return v;
    });
  }

  Real operator()(const Complemented& way) const {
    return in_one_step([&] {
      if (c.is_zero() && top_tag(products) == Real::minus_infinity) return Real();
      const int g = std::max(top_tag(products) - way.product_bits, c_tag() - way.addend_bits);
      const auto units = [&](const Real& term) { return floor_to(term.magnitude().times_two_to(-g), 0); };
      Real total = units(c);
      for (const Product& each : products) {
        const Real q = units(each.p);
        total = total + (each.p.is_negative() == c.is_negative() ? q : -q + -1);
      }
      return (c.is_negative() ? -total : total).times_two_to(g);
    });
  }

  Real operator()(const Pairwise& way) const {
    const auto add = [&](const Real& x, const Real& y) {
      return round_and_flush(way.format, ieee_sum(x, y, way.rounding), way.rounding, way.subnormals,
                             way.overflow);
    };
    const auto tree = [&](const Products& leaves) {
      std::deque<Real> waiting;
      for (const Product& each : leaves) waiting.push_back(each.p);
      for (; waiting.size() > 1; waiting.erase(waiting.begin(), waiting.begin() + 2)) {
        waiting.push_back(add(waiting[0], waiting[1]));
      }
      return waiting[0];
    };
    if (!way.run) return ieee_sum(tree(products), c, accumulation.rounding);
    Real s = c;
    for (const Products& run : runs_of(products, *way.run)) s = add(s, tree(run));
    return s;
  }

  Real operator()(const Sequential& way) const {
    std::optional<Real> total;
    for (const auto& chain : chains_of(way, static_cast<int>(products.size()))) {
      Real s = way.from_addend && !total ? c : 0;
      for (const int k : chain) s = add_in(way, s, products[k].p);
      total = total ? add_in(way, *total, s) : s;
    }
    return way.from_addend ? total.value() : ieee_sum(total.value(), c, accumulation.rounding);
  }

  Real operator()(const Exact& /*unused*/) const {
    return in_one_step([&] { return c + exact_sum(products); });
  }
};

Real accumulate(const Accumulation& how, const Real& sum) {
  Real d = round_and_flush(how.rounded_to.value_or(how.format), sum, how.rounding, how.result_subnormals,
                           how.overflow);
  if (how.rounded_to) d = rounded(how.format, d, Rounding::rz, how.overflow);
  if (!d.is_zero()) return d;
  return how.zero_sign == ZeroSign::positive || (how.zero_sign == ZeroSign::underflow && sum.is_zero()) ? 0
                                                                                                        : d;
}

/// Set if the code is a NaN.
std::optional<Code> quieted(const Format& from, Code code, const Format& to) {
  const Code quiet = to.encoding == Encoding::ieee ? Code{1} << to.fraction_bits >> 1 : 0;
  if (!value_of(from, code).is_nan()) return std::nullopt;
  return converted(from, code, to) | quiet << to.padding_bits;
}

/// Takes every step again, with a NaN's bits beside each value.
Code stepwise_nan(const Model& model, std::span<const Pair> pairs, const Products& products, Code c,
                  const Real& addend) {
  const auto& way = std::get<Sequential>(model.summation);
  const Format& format = model.accumulation.format;
  const Code invalid = model.nans.invalid.value_or(code_of(format, NAN));
  using Value = std::pair<Real, std::optional<Code>>;
  const auto step = [&](const Real& sum, std::initializer_list<std::optional<Code>> by_priority) {
    for (const std::optional<Code>& nan : by_priority) {
      if (nan) return Value{sum, nan};
    }
    return Value{sum, sum.is_nan() ? std::optional(invalid) : std::nullopt};
  };
  const Value given{addend, quieted(format, c, format)};
  std::optional<Value> total;
  for (const auto& chain : chains_of(way, static_cast<int>(products.size()))) {
    Value s = way.from_addend && !total ? given : Value{};
    for (const int k : chain) {
      s = step(add_in(way, s.first, products[k].p),
               {quieted(model.a, pairs[k].a, format), quieted(model.b, pairs[k].b, format), s.second});
    }
    total = total ? step(add_in(way, total->first, s.first), {total->second, s.second}) : s;
  }
  const Code of_chains = total.value().second.value_or(invalid);
  return way.from_addend ? of_chains : given.second.value_or(of_chains);
}

Code nan_result(const Model& model, std::span<const Pair> pairs, const Products& products, Code c) {
  const Format& format = model.accumulation.format;
  const Code invalid = model.nans.invalid.value_or(code_of(format, NAN));
  std::vector<Code> in_a;
  std::vector<Code> in_b;
  std::vector<Code> in_c;
  const auto collect = [&](std::vector<Code>& nans, const Format& from, Code code) {
    if (const auto nan = quieted(from, code, format)) nans.push_back(*nan);
  };
  for (const Pair& pair : pairs) {
    collect(in_a, model.a, pair.a);
    collect(in_b, model.b, pair.b);
  }
  collect(in_c, format, c);

  if (model.nans.rule == NanRule::propagate) {
    for (const auto* nans : {&in_b, &in_c, &in_a}) {
      if (!nans->empty()) return nans->front();
    }
  } else if (model.nans.rule == NanRule::keep_addend) {
    if (!in_a.empty() || !in_b.empty()) return model.nans.operand.value_or(code_of(format, NAN));
    if (!exact_sum(products).is_nan() && !in_c.empty()) return in_c.front();
  }
  return invalid;
}

}  // namespace

Code block(const Model& model, std::span<const Pair> pairs, Code c, bool starts_instruction,
           bool ends_instruction) {
  const Accumulation& accumulation = model.accumulation;
  const auto through = [&](const std::optional<Format>& registers, Code code) {
    return registers
               ? converted(*registers, converted(accumulation.format, code, *registers), accumulation.format)
               : code;
  };
  if (starts_instruction) c = through(accumulation.addend_format, c);
  Products products;
  for (const Pair& pair : pairs) products.push_back(multiply(model, pair));
  Real addend = value_of(accumulation.format, c);
  if (starts_instruction) addend = flush(accumulation.addend_subnormals, accumulation.format, addend);

  const Real d = accumulate(accumulation, std::visit(Adder{accumulation, products, addend}, model.summation));
  const Code code = !d.is_nan()                            ? code_of(accumulation.format, d)
                    : model.nans.rule == NanRule::stepwise ? stepwise_nan(model, pairs, products, c, addend)
                                                           : nan_result(model, pairs, products, c);
  return ends_instruction ? through(accumulation.result_format, code) : code;
}

}  // namespace tcnum::oracle
