#include "ptx/fuse/hazards.hpp"

#include <algorithm>

namespace tcnum::ptx::detail::fusion {
namespace {

/// The machine can do it by a move or a selection, either of which can also change a sign.
bool hands_on(const Graph& graph, const Value& value) {
  return value.kind == Value::Kind::sign || value.kind == Value::Kind::choice ||
         value.kind == Value::Kind::merge || graph.is(value, "neg") || graph.is(value, "abs");
}

/// Whether the reader makes the same of every NaN that the value may be.
bool hides_nan(const Graph& graph, const Value& reader, const Value& value) {
  return reader.kind == Value::Kind::operation && reader.form.source && is_float(*reader.form.source) &&
         (!value.form.source || !is_float(*value.form.source) || value.form.source == reader.form.source) &&
         !is_one_of(graph.operation_of(reader).opcode, {"st", "mov", "copysign", "slct", "cvt"});
}

/// The values whose NaNs could be told apart in the kernel's results.
Marks with_visible_nans(const Graph& graph, const Uses& uses) {
  Marks found(graph.size());
  std::vector<Index> waiting;
  const auto mark = [&](Index value) {
    if (!found[value]) waiting.push_back(value);
    found[value] = true;
  };
  for (Index i = 0; i < graph.size(); ++i) {
    for (const Index reader : uses.readers(i)) {
      if (!hands_on(graph, graph[reader]) && !hides_nan(graph, graph[reader], graph[i])) mark(i);
    }
  }
  while (!waiting.empty()) {
    const Value& value = graph[waiting.back()];
    waiting.pop_back();
    if (hands_on(graph, value)) std::ranges::for_each(value.inputs, mark);
  }
  return found;
}

bool has_equal_operands(const Value& value) {
  return value.inputs.size() == 2 && value.inputs[0] == value.inputs[1];
}

/// Null if there is none. Compilers write none of these patterns.
const char* hazard_of(const Graph& graph, const Uses& uses, Index i) {
  const Value& value = graph[i];
  if (value.kind != Value::Kind::operation || !value.form.source) return nullptr;
  const Format source = format_of(*value.form.source).value_or(u8);
  const auto computes = [&](Index reader) { return !graph.is(graph[reader], "st"); };
  // The machine has a set for 16-bit floats. For the others, ptxas selects between two constants.
  if (graph.is(value, "set") && source != f16 && source != bf16 &&
      std::ranges::any_of(uses.readers(i), computes))
    return "ptxas may compute ahead with its two results, and 13.0 then sometimes errs";
  if (source.is_integer() && has_equal_operands(value) &&
      (graph.is(value, "div") || (graph.is(value, "sub") && graph.operation_of(value).has("cc"))))
    return "its operands are the same, and ptxas 13.0 may simplify that wrongly";
  if (graph.is(value, "slct") && source == f32 && !value.inputs.empty()) {
    const Value& tested = graph[value.inputs.back()];
    if (graph.is(tested, "mul") && has_equal_operands(tested))
      return "ptxas takes a square for positive, and may then fuse what it selects";
  }
  return nullptr;
}

}  // namespace

void report_hazards(const Graph& graph, const Uses& uses, Rewriter& rewriter) {
  const Marks is_visible = with_visible_nans(graph, uses);
  const auto could_fold = [&](Index reader) { return hands_on(graph, graph[reader]) && is_visible[reader]; };
  for (const Index i : graph.value_of_operation) {
    if (i == none || !uses.is_live(i)) continue;
    const Index place = graph[i].operation;
    if (const char* hazard = hazard_of(graph, uses, i)) rewriter.doubt(place, hazard);
    if (hands_on(graph, graph[i]) && std::ranges::any_of(uses.readers(i), could_fold))
      rewriter.mark_as_foldable(place);
  }
}

}  // namespace tcnum::ptx::detail::fusion
