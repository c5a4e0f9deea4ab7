#include "c/context.hpp"

#include <array>
#include <cstdio>

#include "catalog/choose_unit.hpp"
#include "plan/views.hpp"
#include "profile/call.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/presets.hpp"

namespace tcnum::detail {
namespace {

// Of a fixed size, so that recording a failure cannot itself fail.
thread_local std::array<char, 2048> last_error{};
thread_local std::string last_warning;

template <class Set>
tcnum_status set_from_c(tcnum_context* context, const char* field, const char* value, Set set) {
  return with_status(
      [&] { set(*required(context, "context"), required(field, "field"), required(value, "value")); });
}

void set_schedule_field(tcnum_context& own, std::string_view name, std::string_view text) {
  if (folded(name) == "seed" || folded(name) == "preset") own.products = 0;
  if (folded(name) == "preset") {
    own.schedule = own.preset = find_preset(text).schedule;
    return;
  }
  set_field(own.schedule, name, text);
  if (folded(name) == "epilogue" && own.schedule.addend == Addend::automatic)
    own.schedule.addend = Addend::epilogue;
}

bool is_among(std::span<const OptionSpec> specs, std::string_view name) {
  return std::ranges::any_of(specs, [&](const OptionSpec& spec) {
    return folded(spec.name) == folded(name) || folded(keyword_of(spec.name)) == folded(name);
  });
}

std::string unconfirmed_parts(const ChosenUnit& chosen, const Schedule& schedule) {
  std::vector<std::string> lines;
  if (chosen.row != nullptr && chosen.row->evidence >= Evidence::reported)
    lines.push_back(concat(*chosen.row, " is ", chosen.row->evidence, ", and no result from a GPU tests it"));
  if (const SchemeFacts facts = schedule.multiword ? facts_of(*schedule.multiword) : SchemeFacts{};
      !facts.measured && !facts.source.empty())
    lines.push_back(concat(*schedule.multiword, " follows the steps of ", facts.source,
                           ", and no result from a GPU tests it"));
  return join(lines, "\n");
}

}  // namespace

std::unique_ptr<tcnum_context> make_context(const Settings& settings,
                                            const std::function<ChosenUnit()>& from_file) {
  std::unique_ptr<tcnum_context> context(new tcnum_context{});
  Options options{.model = from_file ? "given" : ""};
  // The other options apply over a preset, wherever it stands.
  for (const auto& [name, value] : settings) {
    if (folded(name) == "preset") set_schedule_field(*context, name, value);
  }
  for (const auto& [name, value] : settings) {
    if (folded(name) == "model")
      fail("this library reads no files; use tcnum_create_from_model, or for the BLAS `tcnum run`");
    if (folded(name) == "chip") {
      options.gpu = value;
    } else if (is_among(options_of(unit_option_table()), name)) {
      set_by_table(unit_option_table(), "a context", options, name, value);
    } else if (is_among(execution_options(), name)) {
      set_field(context->execution, name, value);
    } else if (folded(name) != "preset") {
      set_schedule_field(*context, name, value);
      options.schedule.emplace_back(name, value);
    }
  }
  const ChosenUnit chosen = choose_unit(options, {}, from_file);
  apparent_unit(chosen.unit, context->schedule);
  context->unit = chosen.unit;
  context->gpu = options.gpu;
  context->has_own_unit =
      options != Options{.gpu = options.gpu, .a = options.a, .b = options.b, .schedule = options.schedule};
  context->rounds_once = folded(options.baseline) == "exact";
  record_note(unconfirmed_parts(chosen, context->schedule));
  return context;
}

void record_warnings(const std::vector<Warning>& warnings) { last_warning = join(warnings, "\n"); }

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

void record_note(const std::string& note) { last_warning = note; }

tcnum_status record_failure(tcnum_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace tcnum::detail

using namespace tcnum;
using namespace tcnum::detail;

Unit tcnum_context::unit_for(Index k) const {
  Unit sized = unit;
  if (rounds_once) sized.k = sized.model.block_size = correctly_rounded(unit.model.a, k).k;
  return sized;
}

const char* tcnum_last_error() { return last_error.data(); }

const char* tcnum_last_warning() { return last_warning.c_str(); }

const char* tcnum_version() { return TCNUM_VERSION; }

tcnum_status tcnum_create(tcnum_context** context, const char* gpu, const char* instruction, const char* in,
                          const char* acc) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    Options options{.gpu = required(gpu, "gpu")};
    for (const auto& [name, text] : {std::pair{"instruction", instruction}, {"in", in}, {"acc", acc}}) {
      if (text != nullptr && *text != '\0')
        set_by_table(unit_option_table(), "a context", options, name, text);
    }
    *context = new tcnum_context{choose_unit(options, {}, nullptr).unit,
                                 {},
                                 {},
                                 {},
                                 gpu,
                                 !options.instruction.empty() || options.accumulator};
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
    LibraryCall product = parse_call(call != nullptr ? call : "");
    std::tie(product.m, product.n, product.k) = std::tuple(m, n, k);
    const Prediction made = Profile(gpu).predict(product);
    *required(basis, "basis") = static_cast<tcnum_basis>(made.basis);
    last_warning = made.note;
    *context = new tcnum_context{made.unit, made.schedule, {}, made.schedule, gpu};
  });
}

void tcnum_destroy(tcnum_context* context) { delete context; }

tcnum_status tcnum_set_unit(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    set_field(own.unit, name, text);
    own.has_own_unit = true;
  });
}

tcnum_status tcnum_set_schedule(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, set_schedule_field);
}

tcnum_status tcnum_set_execution(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    set_field(own.execution, name, text);
  });
}
