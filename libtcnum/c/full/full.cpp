#include "tcnum/full.h"

#include "c/context.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/profile_file.hpp"

using namespace tcnum;
using namespace tcnum::detail;

tcnum_status tcnum_create_from_model(tcnum_context** context, const char* path, const char* options) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    const Readers readers = file_readers();
    *context =
        make_context(options_from_c(options), {.model = readers.model(required(path, "path"))}, readers)
            .release();
  });
}

tcnum_status tcnum_exact_product(const tcnum_context* context, const tcnum_operands* operands,
                                 const tcnum_matrix* d) {
  return with_status([&] {
    const Operands views = operands_from_c(operands);
    const MutableMatrixView to = view_from_c(*required(d, "d"));
    if (context == nullptr) {
      deliver(exact_product(views, to.format), to);
    } else {
      const auto made = context->resolve(views);
      deliver(exact_product(made.unit, views, made.schedule, to.format, Against::given, made.execution), to);
    }
    record_note("");
  });
}

tcnum_status tcnum_error_bound(const tcnum_context* context, int64_t k, double probability, double* relative,
                               double* absolute) {
  return with_status([&] {
    const auto made = required(context, "context")->resolve(k);
    const ErrorBound bound = probability == 1 ? error_bound(made.unit, k, made.schedule)
                                              : probabilistic_bound(made.unit, k, made.schedule, probability);
    required(absolute, "absolute");
    *required(relative, "relative") = bound.relative;
    *absolute = bound.absolute;
  });
}

tcnum_status tcnum_error_bounds(const tcnum_context* context, const tcnum_operands* operands,
                                const tcnum_matrix* bounds) {
  return with_status([&] {
    const Operands views = operands_from_c(operands);
    const auto made = settle(required(context, "context")->resolve(views), views);
    const MutableMatrixView to = view_from_c(*required(bounds, "bounds"));
    if (!to.format.has_infinity())
      fail("the bounds are in ", to.format, "; they need a format with an infinity, such as f64");
    deliver(convert(error_bounds(made.unit, views, made.schedule), to.format, {Rounding::ru}), to);
    record_note("");
  });
}
