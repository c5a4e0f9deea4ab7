// Attention, convolution and the operations between them.
#include "c/context.hpp"
#include "tcnum/operations.hpp"

using namespace tcnum;
using namespace tcnum::detail;

namespace {

/// The options of attention that a matrix cannot carry.
struct AttentionArguments : AttentionOperands {
  Index batch = 1;
};

const FieldTable<AttentionArguments>& attention_arguments() {
  using A = AttentionArguments;
  const auto inherited = []<class T>(T AttentionOperands::*member) -> T A::* { return member; };
  static const FieldTable<A> table("attention", {{"--causal", "", "", inherited(&A::causal)},
                                                 {"--query-offset", "N", "", inherited(&A::query_offset)},
                                                 {"--scale", "X", "", inherited(&A::scale)},
                                                 {"--window", "N", "", inherited(&A::window)},
                                                 {"--softcap", "X", "", inherited(&A::softcap)},
                                                 {"--batch", "N", "", &A::batch}});
  return table;
}

const FieldTable<ConvolutionGeometry>& geometry_arguments() {
  using G = ConvolutionGeometry;
  static const FieldTable<G> table("a convolution", {{"--image", "", "", &G::image},
                                                     {"--filter", "", "", &G::filter},
                                                     {"--stride", "", "", &G::stride},
                                                     {"--padding", "", "", &G::padding},
                                                     {"--dilation", "", "", &G::dilation},
                                                     {"--groups", "", "", &G::groups}});
  return table;
}

MutableMatrixView required_view(const tcnum_matrix* matrix, const char* name) {
  return view_from_c(*required(matrix, name));
}

}  // namespace

tcnum_status tcnum_attention(const tcnum_context* context, const tcnum_matrix* q, const tcnum_matrix* k,
                             const tcnum_matrix* v, const tcnum_matrix* mask, const char* options,
                             const tcnum_matrix* o, const tcnum_matrix* lse, tcnum_basis* basis) {
  return with_status([&] {
    Request request = required(context, "context")->request;
    AttentionArguments operands{
        {required_view(q, "q"), required_view(k, "k"), required_view(v, "v"), optional_from_c(mask)}};
    for (const auto& [name, value] : options_from_c(options)) {
      if (attention_arguments().find(name)) {
        attention_arguments().set(operands, name, value);
      } else {
        set_attention_option(request, name, value);
      }
    }
    auto made = resolve(request, {operands.q.format, operands.k.format}, call_of(operands, operands.batch));
    made.notes = find_notes(made, operands);
    const AttentionReport report = attention_into(
        required_view(o, "o"), lse != nullptr ? std::optional(view_from_c(*lse)) : std::nullopt, made.unit,
        operands, made.schedule, made.execution);
    add_variation(made, report);
    record_notes(made.notes);
    if (basis != nullptr) *basis = static_cast<tcnum_basis>(std::min(made.basis, Basis::assumed));
  });
}

tcnum_status tcnum_convolve(const tcnum_context* context, const tcnum_matrix* x, const tcnum_matrix* w,
                            const tcnum_matrix* bias, const char* options, const tcnum_matrix* y) {
  return with_status([&] {
    const tcnum_context& own = *required(context, "context");
    ConvolutionOperands operands{required_view(x, "x"), required_view(w, "w"), {}, optional_from_c(bias)};
    Request request = own.request;
    for (const auto& [name, value] : options_from_c(options)) {
      if (geometry_arguments().find(name)) {
        geometry_arguments().set(operands.geometry, name, value);
      } else {
        set_option(request, name, value);
      }
    }
    auto made = resolve(request, {operands.w.format, operands.x.format}, call_of(operands));
    record_notes(find_notes(made, operands));
    made.schedule.product.seed = own.next_seed(made.schedule.product.seed);
    convolve_into(required_view(y, "y"), made.unit, operands, made.schedule, made.execution);
  });
}

tcnum_status tcnum_apply(const tcnum_context* context, const char* operation,
                         const tcnum_operation_operands* operands, const char* options,
                         const tcnum_matrix* y) {
  return with_status([&] {
    const tcnum_operation_operands& in = *required(operands, "operands");
    const auto chosen = parse_record<OperationOptions>(options != nullptr ? options : "");
    apply_operation_into(required_view(y, "y"), required(operation, "operation"),
                         {required_view(in.x, "x"), optional_from_c(in.weight), optional_from_c(in.bias),
                          optional_from_c(in.mean), optional_from_c(in.variance)},
                         chosen, {.threads = context != nullptr ? context->request.execution.threads : 0});
  });
}
