#include "ptx/fuse/ranges.hpp"

#include <algorithm>

#include "ptx/fuse/constants.hpp"

namespace tcnum::ptx::detail::fusion {
namespace {

/// Of an integer that is known to be small and not negative, so that its type does not matter.
struct Range {
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

using Known = std::optional<Range>;

Known within(std::uint64_t least, std::uint64_t most) {
  return most < std::uint64_t{1} << 31 ? Known({least, most}) : std::nullopt;
}

Known range_of_special(std::string_view name) {
  if (name.starts_with("%tid.")) return Range{0, 1023};
  if (name == "%laneid") return Range{0, 31};
  return {};
}

Known range_of_operation(const Operation& operation, const Form& form, const Known& a, const Known& b) {
  const std::string& opcode = operation.opcode;
  if (form.type >= Type::u16x2 || form.source >= Type::u16x2) return {};
  if (opcode == "and" && (a || b))
    return Range{0, std::min(a.value_or(*(a ? a : b)).most, b.value_or(*(b ? b : a)).most)};
  if (opcode == "rem" && b && b->most > 0 && !is_signed(*form.type)) return Range{0, b->most - 1};
  if (opcode == "shr" && !a && b && b->least > 0 && b->least < 32 && form.type == Type::u32)
    return within(0, 0xFFFF'FFFFU >> b->least);
  if (opcode == "cvt") return a;
  if (!a || !b) return {};
  const std::uint64_t all_ones = std::bit_ceil((a->most | b->most) + 1) - 1;
  if (opcode == "or") return Range{std::max(a->least, b->least), std::min(all_ones, a->most + b->most)};
  if (opcode == "xor") return Range{0, all_ones};
  if (opcode == "add") return within(a->least + b->least, a->most + b->most);
  if (opcode == "mul" && !operation.has("hi")) return within(a->least * b->least, a->most * b->most);
  if (opcode == "shl" && b->most < 32) return within(a->least << b->least, a->most << b->most);
  if (opcode == "shr" && b->most < 32) return Range{a->least >> b->most, a->most >> b->least};
  return {};
}

bool is_decided(const Operation& comparison, const Range& a, const Range& b) {
  const std::array<bool, 3> can_be{a.least < b.most, a.least <= b.most && b.least <= a.most,
                                   a.most > b.least};
  std::array<bool, 2> gives{};
  for (std::size_t order = 0; order < 3; ++order) {
    const std::optional<bool> result = compare(comparison, order == 0, order == 1);
    if (result && can_be[order]) gives[*result ? 1 : 0] = true;
  }
  return gives[0] != gives[1];
}

}  // namespace

Marks foregone_conditions(const Graph& graph) {
  Marks found(graph.size());
  std::vector<Known> ranges(graph.size());
  const auto plain = [&](Index p) { return graph[p].kind == Value::Kind::inverse ? graph[p].inputs[0] : p; };
  for (Index i = 0; i < graph.size(); ++i) {
    const Value& value = graph[i];
    const std::vector<Index>& x = value.inputs;
    const auto range = [&](std::size_t k) {
      if (k >= x.size()) return Known();
      const std::optional<std::uint64_t> bits = graph.constant(x[k]);
      return bits ? within(*bits, *bits) : ranges[x[k]];
    };
    const Known a = range(0);
    const Known b = range(1);
    const bool is_operation = value.kind == Value::Kind::operation && value.form.type;
    if (value.kind == Value::Kind::special) {
      ranges[i] = range_of_special(graph.code.registers[value.bits].special);
    } else if (value.kind == Value::Kind::choice && a && b) {
      ranges[i] = Range{std::min(a->least, b->least), std::max(a->most, b->most)};
    } else if ((value.kind == Value::Kind::pair && b && b->most == 0) ||
               (value.kind == Value::Kind::half && value.bits == 0)) {
      ranges[i] = a;
    } else if (value.kind == Value::Kind::inverse || value.kind == Value::Kind::part) {
      found[i] = found[x[0]];
    } else if (is_operation && value.form.type == Type::pred && x.size() == 2) {
      found[i] = found[x[0]] || found[x[1]] || plain(x[0]) == plain(x[1]);
    } else if (is_operation && graph.is(value, "setp") && x.size() >= 2 && !is_float(*value.form.type)) {
      found[i] = x[0] == x[1] || (a && b && is_decided(graph.operation_of(value), *a, *b));
    } else if (is_operation) {
      ranges[i] = range_of_operation(graph.operation_of(value), value.form, a, b);
    }
  }
  return found;
}

}  // namespace tcnum::ptx::detail::fusion
