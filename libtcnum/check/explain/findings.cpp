#include "check/explain/findings.hpp"

#include <algorithm>
#include <cmath>

#include "check/real.hpp"
#include "format/arithmetic.hpp"
#include "model/traits.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

class FindingCollector {
 public:
  explicit FindingCollector(Explanation& into)
      : model_(into.unit.model), out_(into.format), findings_(into.findings) {}

  void take(const Event& event) {
    if (event.step == Step::block) {
      inside_ = true;
      ++block_;
      c_ = event.after;
      products_ = {};
    }
    if (event.step == Step::product) products_ += event.before;
    if (event.step == Step::align) {
      if (vanished(event)) note(Finding::Kind::absorbed, event);
    } else if (event.step != Step::sum) {
      inspect_rounding(event);
    }
    if (event.step == Step::result) {
      if (c_.is_finite() && !c_.is_zero() && event.after == c_ && products_.is_finite() &&
          !products_.is_zero())
        note(Finding::Kind::stalled, event);
      inside_ = false;
    }
  }

 private:
  static bool vanished(const Event& event) { return !event.before.is_zero() && event.after.is_zero(); }

  std::optional<Format> format_of(Step step) const {
    return step == Step::output ? out_ : format_of_step(model_, step);
  }

  bool overflowed(const Event& event) const {
    if (!event.before.is_finite() || event.before == event.after) return false;
    if (!event.after.is_finite()) return event.step != Step::epilogue || event.after.is_infinite();
    // A saturated or wrapped value is finite, but lies a whole step or more from one past the largest.
    const std::optional<Format> format = format_of(event.step);
    if (!format) return false;
    const Number largest = unpack(*format, format->max_code());
    return abs(Real(event.before)) >= Real(largest) + finite(false, 1, largest.exponent);
  }

  void inspect_rounding(const Event& event) {
    if (overflowed(event)) note(Finding::Kind::overflow, event);
    // The epilogue is more than a rounding: C may simply cancel the sum.
    if (vanished(event) && event.step != Step::epilogue) note(Finding::Kind::flush, event);
    if (event.after.is_nan() && !has_nan_) {
      has_nan_ = true;
      note(Finding::Kind::nan, event);
    }
  }

  void note(Finding::Kind kind, const Event& event) {
    const auto known = std::find_if(findings_.begin(), findings_.end(),
                                    [&](const Finding& each) { return each.kind == kind; });
    if (known != findings_.end()) {
      ++known->count;
      return;
    }
    findings_.push_back({kind, inside_ ? std::optional(block_) : std::nullopt, event, 1,
                         concat(inside_ ? concat("in block ", block_, ", ") : "", describe(kind, event))});
  }

  static std::string subject(const Event& event) {
    switch (event.step) {
      case Step::operand_a: return concat("A's element at k = ", event.k);
      case Step::operand_b: return concat("B's element at k = ", event.k);
      case Step::operand_c:
      case Step::block: return "c";
      case Step::product: return event.k >= 0 ? concat("the product at k = ", event.k) : "a padding product";
      case Step::align:
        return event.k >= 0               ? concat("the product at k = ", event.k)
               : event.k == Event::addend ? "c"
                                          : "a partial sum";
      case Step::partial: return "a partial sum";
      case Step::sum:
      case Step::result: return "the block's sum";
      case Step::reduce: return "a sum of chains";
      case Step::epilogue: return "the sum in the epilogue";
      case Step::output: return "the output";
    }
    return {};
  }

  std::string describe(Finding::Kind kind, const Event& event) const {
    const std::string what = concat(subject(event), ", ", decimal(event.before), ",");
    const std::optional<Format> format = format_of(event.step);
    switch (kind) {
      case Finding::Kind::overflow:
        return concat(
            what, " overflows to ", decimal(event.after),
            format ? concat(": the largest ", *format, " is ", to_double(*format, format->max_code())) : "");
      case Finding::Kind::flush: return concat(what, " becomes zero", format ? concat(" in ", *format) : "");
      case Finding::Kind::nan: return concat(subject(event), cause_of_nan(event));
      case Finding::Kind::absorbed:
        return concat(what, " is absorbed whole: beside a larger term, only multiples of 2^", event.exponent,
                      " are kept");
      case Finding::Kind::stalled: return describe_stall(event);
    }
    return {};
  }

  static const char* cause_of_nan(const Event& event) {
    if (!event.before.is_nan()) return " becomes a NaN";
    if (event.step == Step::product) return " is a NaN: an infinity times zero, or a NaN scale";
    const bool sums = event.step == Step::partial || event.step == Step::result || event.step == Step::reduce;
    return sums ? " is a NaN: infinities of both signs meet" : " is a NaN";
  }

  std::string describe_stall(const Event& event) const {
    const std::string what = concat("the products sum to ", decimal(products_.number()),
                                    ", but the accumulator stays at ", decimal(c_));
    if (event.before == c_) return concat(what, ": they are lost before the sum is rounded");
    const Format format = *format_of(Step::result);
    const double spacing =
        format.is_integer() ? 1 : std::ldexp(1.0, tag(event.before, format) - format.fraction_bits);
    if (overflowed(event)) return concat(what, ": it is saturated");
    return concat(what, ": ", format, " values there are ", spacing, " apart, so ", decimal(event.before),
                  " rounds back (", model_.accumulation.rounding, ")");
  }

  const Model& model_;
  Format out_;
  std::vector<Finding>& findings_;
  Index block_ = -1;
  bool inside_ = false;
  bool has_nan_ = false;
  Number c_ = {};
  Real products_;
};

}  // namespace

std::optional<Format> format_of_step(const Model& model, Step step) {
  const Accumulation& accumulation = model.accumulation;
  switch (step) {
    case Step::operand_a: return model.a;
    case Step::operand_b: return model.b;
    case Step::operand_c: return accumulation.format;
    case Step::block: return c_format(accumulation);
    case Step::product: return model.multiplication.format;
    case Step::partial:
      if (const auto* tree = std::get_if<Pairwise>(&model.summation)) return tree->format;
      if (const auto* chain = std::get_if<Sequential>(&model.summation)) return chain->format;
      return accumulation.format;
    case Step::result:
      if (accumulation.result_format) return accumulation.result_format;
      return accumulation.rounded_to &&
                     accumulation.rounded_to->fraction_bits < accumulation.format.fraction_bits
                 ? *accumulation.rounded_to
                 : accumulation.format;
    default: return std::nullopt;
  }
}

std::string decimal(const Number& x) {
  const double nearest = to_double(x);
  // What a double cannot come near stays in hexadecimal.
  return x.is_finite() && !x.is_zero() && !std::isnormal(nearest) ? to_string(x)
         : x.is_nan()                                             ? "nan"
                                                                  : shortest(nearest);
}

std::function<void(const Event&)> collect_findings(Explanation& explanation) {
  return [collector = FindingCollector(explanation)](const Event& event) mutable { collector.take(event); };
}

}  // namespace tcnum::detail
