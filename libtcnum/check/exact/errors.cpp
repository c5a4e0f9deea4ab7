// A result against the exact product.
#include "check/exact/exact_product.hpp"
#include "check/exact/statistics.hpp"
#include "plan/complex.hpp"
#include "support/float_environment.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

struct OutputError {
  double exact = 0;
  double magnitude = 0;
  double error = 0;
  double ulps = 0;
  bool measured = false;
  bool correct = false;
  bool overflowed = false;
};

OutputError compare_output(const Format& format, Code code, const Real& exact, double magnitude) {
  const Number d = unpack(format, code);
  const Number x = exact.number();
  const Number nearest = unpack(format, pack(format, x));
  OutputError output{.exact = to_double(x), .magnitude = magnitude};
  output.correct = d == nearest || (d.is_zero() && nearest.is_zero());
  output.overflowed = x.is_finite() && !d.is_finite();
  output.measured = d.is_finite() && std::isfinite(output.exact);
  if (!output.measured) return output;
  const Number error = (Real(d) - exact).number();
  output.error = to_double(error);
  output.ulps = in_ulps(error, x, format);
  return output;
}

void check_measured(const MatrixView& d, const Shape& shape) {
  validate(d.format);
  if (d.shape != shape) fail("D is ", d.shape, ", but the product is ", shape);
  if (d.data == nullptr && shape.size() > 0) fail("D is ", d.shape, " but has no data");
}

/// Takes the outputs in order, so that the threads cannot change a sum.
Errors summarise(const std::vector<OutputError>& outputs, const Shape& shape) {
  Errors errors{.outputs = shape.size()};
  std::vector<double> ulps;
  Norm error_norm;
  Norm exact_norm;
  Norm magnitude_norm;
  double exact_sum = 0;
  for (Index n = 0; n < shape.size(); ++n) {
    checkpoint(1);
    const OutputError& output = outputs[n];
    errors.correctly_rounded += output.correct ? 1 : 0;
    errors.overflowed += output.overflowed ? 1 : 0;
    if (!output.measured) continue;

    const double size = std::fabs(output.error);
    ulps.push_back(output.ulps);
    errors.mean_ulps += output.ulps;
    errors.max_ulps = std::max(errors.max_ulps, output.ulps);
    errors.mean_absolute += size;
    errors.max_absolute = std::max(errors.max_absolute, size);
    if (const double componentwise = ratio(size, output.magnitude); componentwise > errors.componentwise) {
      errors.componentwise = componentwise;
      errors.worst = shape.position(n);
    }
    errors.bias += output.error;
    errors.magnitude_bias += away_from_zero(output.error, output.exact);
    errors.max_condition = std::max(errors.max_condition, ratio(output.magnitude, std::fabs(output.exact)));
    error_norm.add(output.error);
    exact_norm.add(output.exact);
    magnitude_norm.add(output.magnitude);
    exact_sum += std::fabs(output.exact);
  }

  const auto count = static_cast<double>(ulps.size());
  errors.median_ulps = median(std::move(ulps));
  errors.mean_ulps /= count;
  errors.mean_absolute /= count;
  errors.normwise = ratio(error_norm.value(), exact_norm.value());
  errors.condition = ratio(magnitude_norm.value(), exact_norm.value());
  errors.bias = ratio(errors.bias, exact_sum);
  errors.magnitude_bias = ratio(errors.magnitude_bias, exact_sum);
  if (count == 0) {
    errors.max_ulps = errors.max_absolute = errors.normwise = errors.componentwise = no_figure;
    errors.bias = errors.magnitude_bias = errors.condition = errors.max_condition = no_figure;
  }
  return errors;
}

}  // namespace

std::string brief(double value) {
  const FloatEnvironment environment;
  if (std::isnan(value)) return "-";
  if (value == std::trunc(value) && std::fabs(value) < 1e9) return concat(static_cast<Index>(value));
  char text[32];
  const bool plain = std::fabs(value) >= 0.01 && std::fabs(value) < 1e4;
  const auto style = plain ? std::chars_format::general : std::chars_format::scientific;
  return {text, std::to_chars(std::begin(text), std::end(text), value, style, plain ? 4 : 3).ptr};
}

}  // namespace tcnum::detail

namespace tcnum {

EnumNames enum_names(Against /*unused*/) {
  static constexpr std::string_view names[] = {"given", "converted"};
  return {"choice of operands", names};
}

Matrix exact_product(const Operands& operands, const Format& out, const Execution& execution) {
  return exact_product(detail::neutral_unit(), operands, {}, out, Against::given, execution);
}

Matrix exact_product(const Unit& unit, const Operands& operands, const Schedule& schedule, const Format& out,
                     Against baseline, const Execution& execution) {
  using namespace detail;
  const detail::FloatEnvironment environment;
  validate(out);
  const BoundProduct product(unit, operands, schedule);
  Matrix d(out, product.problem.shape);
  const MutableMatrixView into = d.mutable_view();
  for_each_exact_output(product.problem, baseline, WithMagnitudes::no, execution,
                        [&](const Position& at, const detail::Real& value, double /*magnitude*/) {
                          into.set_code(at, detail::pack(out, value.number()));
                        });
  return d;
}

Errors measure_errors(const MatrixView& d, const Unit& unit, const Operands& operands,
                      const Schedule& schedule, Against baseline, const Execution& execution) {
  using namespace detail;
  const detail::FloatEnvironment environment;
  const BoundProduct product(unit, operands, schedule);
  const Shape shape = product.problem.shape;
  check_measured(d, shape);

  std::vector<OutputError> outputs(static_cast<std::size_t>(shape.size()));
  for_each_exact_output(product.problem, baseline, WithMagnitudes::yes, execution,
                        [&](const Position& at, const detail::Real& value, double magnitude) {
                          outputs[(at.batch * shape.rows + at.row) * shape.columns + at.column] =
                              compare_output(d.format, d.code(at), value, magnitude);
                        });
  return summarise(outputs, shape);
}

Errors measure_errors(const MatrixView& d, const Operands& operands, const Execution& execution) {
  return measure_errors(d, detail::neutral_unit(), operands, {}, Against::given, execution);
}

ComplexMatrix exact_product(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                            const Format& out, Against baseline, const Execution& execution) {
  using namespace detail;
  const FloatEnvironment environment;
  validate(out);
  ComplexMatrix d(out, check_complex(unit, operands, schedule));
  const MutableComplexView into = d.mutable_view();
  for_each_exact_part(unit, operands, schedule, baseline, WithMagnitudes::no, execution,
                      [&](const Position& at, const Real& value, double /*magnitude*/) {
                        (at.column % 2 == 0 ? into.real : into.imag)
                            .set_code({at.batch, at.row, at.column / 2}, pack(out, value.number()));
                      });
  return d;
}

Errors measure_errors(const ComplexView& d, const Unit& unit, const ComplexOperands& operands,
                      const Schedule& schedule, Against baseline, const Execution& execution) {
  using namespace detail;
  const FloatEnvironment environment;
  const Shape shape = check_complex(unit, operands, schedule);
  for (const MatrixView& part : {d.real, d.imag}) check_measured(part, shape);

  std::vector<OutputError> outputs;
  for_each_exact_part(unit, operands, schedule, baseline, WithMagnitudes::yes, execution,
                      [&](const Position& at, const Real& value, double magnitude) {
                        const bool is_real = at.column % 2 == 0;
                        const MatrixView& part = is_real ? d.real : d.imag;
                        const Code code = part.code({at.batch, at.row, at.column / 2});
                        const bool is_negated = d.is_conjugated && !is_real;
                        outputs.push_back(compare_output(
                            part.format, is_negated ? negated(part.format, code) : code, value, magnitude));
                      });
  Errors errors = summarise(outputs, {shape.batches, shape.rows, 2 * shape.columns});
  errors.worst.column /= 2;
  return errors;
}

std::string to_string(const Errors& errors) {
  using detail::brief;
  return detail::concat(
      errors.outputs, " outputs: ", errors.correctly_rounded, " correctly rounded, ", errors.overflowed,
      " overflowed", "\nulps: median ", brief(errors.median_ulps), ", mean ", brief(errors.mean_ulps),
      ", largest ", brief(errors.max_ulps), "\nabsolute: mean ", brief(errors.mean_absolute), ", largest ",
      brief(errors.max_absolute), "\nrelative: normwise ", brief(errors.normwise), ", componentwise ",
      brief(errors.componentwise), " at ", errors.worst, "\nbias: signed ", brief(errors.bias),
      ", in magnitude ", brief(errors.magnitude_bias), "\ncondition: normwise ", brief(errors.condition),
      ", largest ", brief(errors.max_condition));
}

}  // namespace tcnum
