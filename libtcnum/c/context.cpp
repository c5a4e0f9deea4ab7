#include "c/context.hpp"

#include <array>
#include <cstdio>

#include "plan/views.hpp"

namespace tcnum::detail {
namespace {

// Of a fixed size, so that recording a failure cannot itself fail.
thread_local std::array<char, 2048> last_error{};
thread_local std::string last_warning;
thread_local int last_mantissa_bits = 0;

template <class Set>
tcnum_status set_from_c(tcnum_context* context, const char* field, const char* value, Set set) {
  return with_status([&] {
    set(*required(context, "context"), required(field, "field"), required(value, "value"));
    context->resolved.reset();
    try {
      context->resolved = tcnum::resolve(context->request);
    } catch (const Error&) {
      // Another field may yet mend it. If not, the next product reports it.
    }
  });
}

}  // namespace

std::unique_ptr<tcnum_context> make_context(const Settings& options, Request request,
                                            const Readers& readers) {
  for (const auto& [name, value] : options) {
    if (folded(name) == "model" && !readers.model)
      fail("this library reads no files; use tcnum_create_from_model, or for the BLAS `tcnum run`");
    set_option(request, name, value, readers);
  }
  auto context = std::make_unique<tcnum_context>(std::move(request));
  record_notes(context->resolved->notes);
  return context;
}

void record_notes(const std::vector<Note>& notes) { last_warning = join(notes, "\n"); }

void record_product(const tcnum_context::Product& product, const Operands& operands, const Format& result) {
  record_notes(find_notes(product, operands, result));
  last_mantissa_bits = product.mantissa_bits;
}

MutableMatrixView view_from_c(const tcnum_matrix& matrix) {
  return {matrix.data,
          parse_format(required(matrix.format, "a matrix's format")),
          {matrix.batches, matrix.rows, matrix.columns},
          {matrix.batch_stride, matrix.row_stride, matrix.column_stride}};
}

std::optional<MatrixView> optional_from_c(const tcnum_matrix* matrix) {
  return matrix != nullptr ? std::optional<MatrixView>(view_from_c(*matrix)) : std::nullopt;
}

Operands operands_from_c(const tcnum_operands* operands) {
  const tcnum_operands& given = *required(operands, "operands");
  return {view_from_c(*required(given.a, "a")),
          view_from_c(*required(given.b, "b")),
          optional_from_c(given.c),
          optional_from_c(given.a_index),
          optional_from_c(given.a_scale),
          optional_from_c(given.b_scale),
          optional_from_c(given.bias)};
}

void deliver(const MatrixView& result, const MutableMatrixView& to) {
  check_destination(to, result.shape, result.format);
  copy_codes(result, to);
}

tcnum_status record_failure(tcnum_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace tcnum::detail

using namespace tcnum;
using namespace tcnum::detail;

tcnum_context::tcnum_context(Request given)
    : request(std::move(given)), resolved(tcnum::resolve(request)), unit(resolved->unit) {}

tcnum_context::Product tcnum_context::resolve(const Operands& operands, const LibraryCall& call) const {
  const bool is_settled = resolved && !depends_on_sizes(request) && !operands.a_scale && !operands.a_index;
  return is_settled ? *resolved : tcnum::resolve(request, traits_of(operands), call);
}

tcnum_context::Product tcnum_context::resolve(Index k) const {
  if (resolved && !depends_on_sizes(request)) return *resolved;
  return tcnum::resolve(request, {.k = k}, LibraryCall{1, 1, k});
}

const char* tcnum_last_error() { return last_error.data(); }

const char* tcnum_last_warning() { return last_warning.c_str(); }

int tcnum_last_mantissa_bits() { return last_mantissa_bits; }

const char* tcnum_version() { return TCNUM_VERSION; }

tcnum_status tcnum_create(tcnum_context** context, const char* gpu, const char* instruction, const char* in,
                          const char* acc) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    Settings options{{"gpu", required(gpu, "gpu")}};
    for (const auto& [name, text] : {std::pair{"instruction", instruction}, {"in", in}, {"acc", acc}}) {
      if (text != nullptr && *text != '\0') options.emplace_back(name, text);
    }
    *context = make_context(options).release();
  });
}

tcnum_status tcnum_create_from_options(tcnum_context** context, const char* options) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    *context = make_context(split_options(required(options, "options"))).release();
  });
}

tcnum_status tcnum_predict(tcnum_context** context, tcnum_basis* basis, const char* gpu, int64_t m, int64_t n,
                           int64_t k, const char* call) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    if (*required(gpu, "gpu") == '\0') fail("gpu is empty; name one, such as H100");
    auto product = parse_record<LibraryCall>(call != nullptr ? call : "");
    product.m = m;
    product.n = n;
    product.k = k;
    const auto made = tcnum::resolve({.gpu = gpu, .purpose = Purpose::library}, {}, product);
    *required(basis, "basis") = static_cast<tcnum_basis>(made.basis);
    Request request{.a = made.unit.model.a, .b = made.unit.model.b, .preset = made.schedule};
    if (made.row != nullptr) {
      request.gpu = gpu;
      if (choose_unit(request).row != made.row) request.instruction = made.row->name;
    } else {
      request.baseline = "fma";
    }
    *context = new tcnum_context(request);
    record_notes(made.notes);
  });
}

void tcnum_destroy(tcnum_context* context) { delete context; }

tcnum_status tcnum_set_unit(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    set_field(own.unit, name, text);
    // Only these two reset other fields, so for any other the latest value is all that counts.
    if (!folded(name).ends_with("kind") && !folded(name).ends_with("scalingformat"))
      std::erase_if(own.request.settings,
                    [&](const std::string& each) { return each.starts_with(concat(name, "=")); });
    own.request.settings.push_back(concat(name, "=", text));
  });
}

tcnum_status tcnum_set_schedule(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    if (folded(name) == "preset") {
      own.request.preset = find_preset(text).schedule;
      own.request.schedule = {};
    } else {
      own.request.schedule.set(name, text);
    }
    if (folded(name) == "seed" || folded(name) == "preset") own.products = 0;
  });
}

tcnum_status tcnum_set_execution(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    set_field(own.request.execution, name, text);
  });
}
