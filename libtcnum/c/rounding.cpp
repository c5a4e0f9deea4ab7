#include "tcnum/rounding.hpp"
#include "c/context.hpp"
#include "plan/views.hpp"

using namespace tcnum;
using namespace tcnum::detail;

tcnum_status tcnum_round(const tcnum_matrix* x, const char* format, const char* options,
                         const tcnum_matrix* y) {
  return with_status([&] {
    Changes<Conversion> given;
    for (const auto& [name, value] : options_from_c(options)) given.set(name, value);
    const MatrixView from = view_from_c(*required(x, "x"));
    const MutableMatrixView to = view_from_c(*required(y, "y"));
    const Format target = format != nullptr ? parse_format(format) : to.format;
    if (!holds(to.format, target))
      fail("y is in ", to.format, ", which does not hold every value of ", target);
    check_view("x", from);
    const auto [how, notes] = resolve(given, target);
    const Matrix rounded = convert(from, target, how);
    deliver(target == to.format ? rounded : convert(rounded, to.format), to);
    record_notes(notes);
  });
}

tcnum_status tcnum_format_limits(const char* format, tcnum_limits* limits) {
  return with_status([&] {
    const FormatLimits found = limits_of(parse_format(required(format, "format")));
    *required(limits, "limits") = {.precision = found.precision,
                                   .min_exponent = found.min_exponent,
                                   .max_exponent = found.max_exponent,
                                   .eps = found.eps,
                                   .unit_roundoff = found.unit_roundoff,
                                   .max = found.max,
                                   .smallest_normal = found.smallest_normal,
                                   .smallest_subnormal = found.smallest_subnormal};
  });
}
