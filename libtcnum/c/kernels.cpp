// Attention, convolution and the operations between them.
#include "c/context.hpp"
#include "profile/kernel_order.hpp"
#include "tcnum/operations.hpp"

using namespace tcnum;
using namespace tcnum::detail;

namespace {

/// Options that are taken one by one, until only a record's own are left.
class GivenOptions {
 public:
  explicit GivenOptions(const char* line) : settings_(split_options(line != nullptr ? line : "")) {}

  void take(std::string_view name, auto& value) {
    try {
      if (const auto text = take_setting(settings_, name)) read(*text, value);
    } catch (const Error& error) {
      fail(name, ": ", error.what());
    }
  }

  void set_rest(auto& record) const {
    for (const auto& [name, value] : settings_) set_field(record, name, value);
  }

 private:
  Settings settings_;
};

MutableMatrixView required_view(const tcnum_matrix* matrix, const char* name) {
  return view_from_c(*required(matrix, name));
}

}  // namespace

tcnum_status tcnum_attention(const tcnum_context* context, const tcnum_matrix* q, const tcnum_matrix* k,
                             const tcnum_matrix* v, const tcnum_matrix* mask, const char* options,
                             const tcnum_matrix* o, const tcnum_matrix* lse, tcnum_basis* basis) {
  return with_status([&] {
    const tcnum_context& own = *required(context, "context");
    if (own.rounds_once) fail("attention does not run on the exact baseline; use the baseline fma in f64");
    AttentionOperands operands{required_view(q, "q"), required_view(k, "k"), required_view(v, "v"),
                               optional_from_c(mask)};
    GivenOptions given(options);
    Index batch = 1;
    given.take("--causal", operands.causal);
    given.take("--query-offset", operands.query_offset);
    given.take("--scale", operands.scale);
    given.take("--batch", batch);
    const bool is_f32 = own.unit.model.a == tf32 && !own.has_own_unit && operands.q.format == f32;
    AttentionCall call = attention_call(operands, is_f32 ? f32 : own.unit.model.a, batch);
    given.take("--kernel", call.kernels);
    given.take("--splits", call.splits);
    AttentionPrediction made = Profile(own.gpu).predict_attention(call);
    given.set_rest(made.schedule);
    const AttentionReport report = attention_into(
        required_view(o, "o"), lse != nullptr ? std::optional(view_from_c(*lse)) : std::nullopt,
        own.has_own_unit ? own.unit : made.unit, operands, made.schedule, own.execution);
    if (!report.note().empty()) std::tie(made.basis, made.note) = std::pair(Basis::assumed, report.note());
    record_note(made.note);
    if (basis != nullptr) *basis = static_cast<tcnum_basis>(made.basis);
  });
}

tcnum_status tcnum_convolve(const tcnum_context* context, const tcnum_matrix* x, const tcnum_matrix* w,
                            const tcnum_matrix* bias, const char* options, const tcnum_matrix* y) {
  return with_status([&] {
    const tcnum_context& own = *required(context, "context");
    ConvolutionOperands operands{required_view(x, "x"), required_view(w, "w"), {}, optional_from_c(bias)};
    GivenOptions given(options);
    ConvolutionGeometry& geometry = operands.geometry;
    for (const auto& [name, extents] : {std::pair{"--image", &geometry.image},
                                        {"--filter", &geometry.filter},
                                        {"--stride", &geometry.stride},
                                        {"--padding", &geometry.padding},
                                        {"--dilation", &geometry.dilation}})
      given.take(name, *extents);
    given.take("--groups", geometry.groups);
    ConvolutionSchedule schedule{.product = own.schedule};
    given.set_rest(schedule);
    schedule.product.seed = SeedStream{schedule.product.seed, own.products++}.next();
    convolve_into(required_view(y, "y"), own.unit_for(operands.w.shape.rows * operands.w.shape.columns),
                  operands, schedule, own.execution);
    record_note("");
  });
}

tcnum_status tcnum_apply(const tcnum_context* context, const char* operation,
                         const tcnum_operation_operands* operands, const char* options,
                         const tcnum_matrix* y) {
  return with_status([&] {
    const tcnum_operation_operands& in = *required(operands, "operands");
    OperationOptions chosen;
    GivenOptions(options).set_rest(chosen);
    apply_operation_into(required_view(y, "y"), required(operation, "operation"),
                         {required_view(in.x, "x"), optional_from_c(in.weight), optional_from_c(in.bias),
                          optional_from_c(in.mean), optional_from_c(in.variance)},
                         chosen, {.threads = context != nullptr ? context->execution.threads : 0});
  });
}
