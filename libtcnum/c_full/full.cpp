#include "tcnum/full.h"

#include "c/context.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/model_file.hpp"

using namespace tcnum;
using namespace tcnum::detail;

tcnum_status tcnum_create_from_model(tcnum_context** context, const char* path, const char* options) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    const auto from_file = [&] {
      return ChosenUnit{read_model_file(required(path, "path")), nullptr, "the model"};
    };
    *context = make_context(split_options(options != nullptr ? options : ""), from_file).release();
  });
}

tcnum_status tcnum_exact_product(const tcnum_context* context, const tcnum_operands* operands,
                                 const tcnum_matrix* d) {
  return with_status([&] {
    const Operands views = operands_from_c(operands);
    const MutableMatrixView to = view_from_c(*required(d, "d"));
    deliver(context == nullptr ? exact_product(views, to.format)
                               : exact_product(context->unit, views, context->schedule, to.format,
                                               Baseline::given, context->execution),
            to);
    record_note("");
  });
}

tcnum_status tcnum_error_bound(const tcnum_context* context, int64_t k, double probability, double* relative,
                               double* absolute) {
  return with_status([&] {
    const Unit unit = required(context, "context")->unit_for(k);
    const ErrorBound bound = probability == 1 ? error_bound(unit, k, context->schedule)
                                              : probabilistic_bound(unit, k, context->schedule, probability);
    required(absolute, "absolute");
    *required(relative, "relative") = bound.relative;
    *absolute = bound.absolute;
  });
}

tcnum_status tcnum_error_bounds(const tcnum_context* context, const tcnum_operands* operands,
                                const tcnum_matrix* bounds) {
  return with_status([&] {
    const Operands views = operands_from_c(operands);
    const Unit unit = required(context, "context")->unit_for(views.b.shape.rows);
    const MutableMatrixView to = view_from_c(*required(bounds, "bounds"));
    if (!to.format.has_infinity())
      fail("the bounds are in ", to.format, "; they need a format with an infinity, such as f64");
    deliver(convert(error_bounds(unit, views, context->schedule), to.format, {Rounding::ru}), to);
    record_note("");
  });
}
