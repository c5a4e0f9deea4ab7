#include "c/context.hpp"

#include <array>
#include <cstdio>

#include "model/read_value.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/presets.hpp"

namespace tcnum::detail {
namespace {

// Of a fixed size, so that recording a failure cannot itself fail.
thread_local std::array<char, 2048> last_error{};

Query query_from_c(const char* instruction, const char* in, const char* acc) {
  const auto text = [](const char* given) { return std::string_view(given != nullptr ? given : ""); };
  Query query{.name = std::string(text(instruction))};
  const std::size_t comma = text(in).find(',');
  if (!text(in).empty()) query.a = parse_format(text(in).substr(0, comma));
  if (comma != std::string_view::npos) query.b = parse_format(text(in).substr(comma + 1));
  if (!text(acc).empty()) query.accumulator = parse_format(acc);
  return query;
}

template <class Set>
tcnum_status set_from_c(tcnum_context* context, const char* field, const char* value, Set set) {
  return with_status(
      [&] { set(*required(context, "context"), required(field, "field"), required(value, "value")); });
}

}  // namespace

tcnum_status record_failure(tcnum_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

extern "C" {

const char* tcnum_last_error() { return last_error.data(); }

const char* tcnum_version() { return TCNUM_VERSION; }

tcnum_status tcnum_create(tcnum_context** context, const char* gpu, const char* instruction, const char* in,
                          const char* acc) {
  return with_status([&] {
    *required(context, "context") = nullptr;
    *context =
        new tcnum_context{find_instruction(required(gpu, "gpu"), query_from_c(instruction, in, acc)), {}, {}};
  });
}

void tcnum_destroy(tcnum_context* context) { delete context; }

tcnum_status tcnum_set_unit(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    set_field(own.unit, name, text);
  });
}

tcnum_status tcnum_set_schedule(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    if (folded(name) != "preset") return set_field(own.schedule, name, text);
    own.schedule = find_preset(text).schedule;
  });
}

tcnum_status tcnum_set_execution(tcnum_context* context, const char* field, const char* value) {
  return set_from_c(context, field, value, [](tcnum_context& own, const char* name, const char* text) {
    static constexpr std::string_view names[] = {"threads", "backend"};
    if (EnumNames{"field", names}.find(name) == 0) return read(text, own.execution.threads);
    read(text, own.execution.backend);
  });
}

}  // extern "C"

}  // namespace tcnum::detail
