#include "support/progress.hpp"
#include "support/text.hpp"
#include "tcnum/trace.hpp"

namespace tcnum {

using detail::concat;

EnumNames enum_names(Step /*unused*/) {
  static constexpr std::string_view names[] = {"block",   "operand_a", "operand_b", "operand_c",
                                               "product", "align",     "partial",   "sum",
                                               "result",  "reduce",    "epilogue",  "output"};
  return {"step", names};
}

std::string to_string(const Event& event) {
  const std::string subject = event.k >= 0 ? concat(" k=", event.k) : event.k == Event::addend ? " c" : "";
  const std::string grid =
      event.step == Step::align && !event.before.is_zero() ? concat(" to 2^", event.exponent) : "";
  return concat(event.step, subject, grid, ": ", event.before,
                event.before == event.after ? "" : concat(" -> ", event.after));
}

std::string to_string(const Trace& trace) {
  std::string text;
  for (const Event& event : trace.events) {
    detail::checkpoint(64);
    text += to_string(event) + "\n";
  }
  return concat(text, trace.format, " ", to_hex(trace.format, trace.result));
}

}  // namespace tcnum
