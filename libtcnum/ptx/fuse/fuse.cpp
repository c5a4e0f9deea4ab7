#include "ptx/fuse/fuse.hpp"

#include <algorithm>

#include "ptx/fuse/constants.hpp"
#include "ptx/fuse/hazards.hpp"
#include "ptx/fuse/rewriter.hpp"
#include "ptx/fuse/scaling.hpp"

namespace tcnum::ptx::detail {
namespace fusion {
namespace {

Type bits_like(Type type) { return bits_type(bytes_of(type)); }

Term number(float value) { return {Term::Kind::float32, std::bit_cast<std::uint32_t>(value)}; }

std::vector<std::string> modifiers_of(const Form& form) {
  std::vector<std::string> modifiers{"rn"};
  if (form.flushes) modifiers.emplace_back("ftz");
  if (form.saturates) modifiers.emplace_back("sat");
  modifiers.push_back(to_string(form.type.value()));
  return modifiers;
}

/// For a GPU that has no such instructions, where each lane then fuses by itself.
void split_f32x2(Code& code) {
  Rewriter rewriter(code);
  for (Index place = 0; place < code.operations.size(); ++place) {
    Operation& whole = code.operations[place];
    if (!is_one_of(whole.opcode, {"add", "sub", "mul"}) || !whole.has("f32x2") || whole.operands.size() != 3)
      continue;
    std::array<Term, 3> lanes;
    for (std::size_t k = 0; k < 3; ++k) {
      lanes[k] = {.kind = Term::Kind::list,
                  .items = {code.add_register(Type::b32), code.add_register(Type::b32)}};
      if (k > 0) rewriter.insert(place, "mov", {"b64"}, {lanes[k], whole.operands[k]});
    }
    std::vector<std::string> modifiers = whole.modifiers;
    std::ranges::replace(modifiers, std::string("f32x2"), std::string("f32"));
    modifiers.emplace_back(lane_mark);
    for (std::size_t lane = 0; lane < 2; ++lane) {
      const std::vector operands{lanes[0].items[lane], lanes[1].items[lane], lanes[2].items[lane]};
      rewriter.insert(place, whole.opcode, modifiers, operands);
    }
    whole = {{"mov", {"b64"}, {whole.operands[0], lanes[0]}, whole.guard, whole.where}, whole.opcode};
  }
  std::move(rewriter).apply();
}

/// Writes each choice as ordinary PTX.
class Chooser {
 public:
  Chooser(Code& code, const Graph& graph, const Uses& uses, const Doubts& doubts)
      : graph_(graph), uses_(uses), doubts_(doubts), rewriter_(code) {}

  void fuse(const Contraction& contraction) {
    const Value& sum = graph_[contraction.sum];
    if (!contraction.is_sure)
      rewriter_.doubt(sum.operation, "ptxas may or may not fuse a product with this sum");
    if (contraction.product == none) return;

    const Operation& operation = graph_.operation_of(sum);
    const bool subtracts = operation.opcode == "sub";
    auto [a, b] = factors_of(contraction.product);
    Term addend = operation.operands[2 - contraction.side];
    if (contraction.is_negated != (subtracts && contraction.side == 1)) a = negated(sum, a);
    if (subtracts && contraction.side == 0) addend = negated(sum, addend);
    rewriter_.replace(sum.operation, "fma", modifiers_of(sum.form), {a, b, addend});
  }

  /// f64 holds the scaled product exactly.
  void scale(const Scaling& scaling) {
    const Value& value = graph_[scaling.value];
    if (!scaling.is_sure)
      rewriter_.doubt(value.operation, "ptxas may or may not fuse a product with this scaling");
    if (scaling.product == none) return;

    const auto wide = [&](const char* opcode, std::vector<std::string> modifiers, std::vector<Term> sources) {
      return rewriter_.compute(value.operation, Type::f64, opcode, std::move(modifiers), std::move(sources));
    };
    std::vector<std::string> widening{"f64", "f32"};
    if (value.form.flushes) widening.insert(widening.begin(), "ftz");
    const auto [a, b] = factors_of(scaling.product);
    const Term product = wide("mul", {"rn", "f64"}, {wide("cvt", widening, {a}), wide("cvt", widening, {b})});
    std::vector<std::string> narrowing = modifiers_of(value.form);
    narrowing.emplace_back("f64");
    rewriter_.replace(value.operation, "cvt", narrowing,
                      {wide("mul", {"rn", "f64"}, {product, number(scaling.scale)})});
  }

  /// The choices that concern a single operation.
  void settle(Index i) {
    const Value& value = graph_[i];
    const Operation& operation = graph_.operation_of(value);
    const bool divides = division_of(operation).has_value();
    if (value.kept_operand != 0 && value.bits == 0 && !value.form.flushes) {
      // That keeps a NaN's payload.
      rewriter_.replace(value.operation, "mov", {move_type(value)}, {operation.operands[value.kept_operand]});
    }
    if (!divides && !is_approximation(operation)) return;
    if (value.kind == Value::Kind::constant) {
      return rewriter_.replace(value.operation, "mov", {"f32"}, {number(as_f32(value.bits))});
    }
    if (!uses_.is_live(i) || value.kind != Value::Kind::operation || value.inputs.empty()) return;

    const Index operand = value.inputs.back();
    if (graph_.constant(operand)) {
      if (divides && is_product(graph_, value)) factors_of(i);
    } else if (doubts_.may_be_constant(operand)) {
      rewriter_.doubt(value.operation,
                      "ptxas may find that the operand is a constant, and then rounds otherwise");
    } else if (is_bare_reciprocal(value) && is_bare_reciprocal(graph_[operand])) {
      rewriter_.doubt(value.operation, "ptxas may cancel two reciprocals");
    }
  }

  void apply() && {
    report_hazards(graph_, uses_, rewriter_);
    std::move(rewriter_).apply();
  }

 private:
  /// It hands its last operand to the special unit as it is.
  bool is_bare_reciprocal(const Value& value) const {
    return (graph_.is(value, "rcp") || graph_.is(value, "div")) && value.form.flushes &&
           graph_.operation_of(value).has("approx");
  }

  /// Numbers are converted to f32 and f64, and taken as bits by the other types.
  static std::string move_type(const Value& value) {
    const Type type = value.form.type.value();
    return to_string(type == Type::f32 || type == Type::f64 ? type : bits_like(type));
  }

  Term copied(const Value& at, const Term& term) {
    return rewriter_.compute(at.operation, bits_like(at.form.type.value()), "mov", {move_type(at)}, {term});
  }

  Term negated(const Value& at, const Term& term) {
    const Type type = bits_like(at.form.type.value());
    const Term sign{Term::Kind::integer, sign_bits(at.form.type.value())};
    const Term bits = term.kind == Term::Kind::reg ? term : copied(at, term);
    return rewriter_.compute(at.operation, type, "xor", {to_string(type)}, {bits, sign});
  }

  /// In registers of their own, since the kernel may overwrite its own before the sum.
  std::pair<Term, Term> factors_of(Index product) {
    const auto [found, is_new] = factors_.try_emplace(product);
    if (!is_new) return found->second;
    const Value& value = graph_[product];
    const Operation& operation = graph_.operation_of(value);
    const auto kept = [&](const Term& term) {
      return term.kind == Term::Kind::reg ? copied(value, term) : term;
    };
    const std::optional<Division> division = division_of(operation);
    if (!division) return found->second = {kept(operation.operands[1]), kept(operation.operands[2])};

    const Term dividend = operation.opcode == "rcp" ? number(1) : operation.operands[1];
    const auto [a, b] = found->second = expand(value, *division, dividend, operation.operands.back());
    rewriter_.replace(value.operation, "mul", modifiers_of(value.form), {a, b});
    return found->second;
  }

  /// The scaled dividend, and the reciprocal.
  std::pair<Term, Term> expand(const Value& at, const Division& division, const Term& dividend,
                               const Term& divisor) {
    const auto compute = [&](const char* opcode, std::vector<std::string> modifiers,
                             std::vector<Term> sources) {
      const Type type = std::string_view(opcode) == "setp" ? Type::pred : Type::f32;
      return rewriter_.compute(at.operation, type, opcode, std::move(modifiers), std::move(sources));
    };
    const auto scaled = [&](const Term& term, const Term& scale) {
      return scale == number(1) ? copied(at, term) : compute("mul", modifiers_of(at.form), {term, scale});
    };
    if (const std::optional<std::uint64_t> bits = graph_.constant(at.inputs.back())) {
      return {scaled(dividend, number(division.scale_for(as_f32(*bits)))),
              number(division.reciprocal_of(as_f32(*bits)))};
    }
    Term scale = number(1);
    const auto scale_if = [&](const char* test, float limit, float factor) {
      const Term holds = compute("setp", {test, "f32"}, {compute("abs", {"f32"}, {divisor}), number(limit)});
      scale = compute("selp", {"f32"}, {number(factor), scale, holds});
    };
    if (division.shrinks_large) scale_if("gt", Division::large, Division::shrink);
    if (division.grows_tiny) scale_if("lt", Division::tiny, Division::growth);
    return {scaled(dividend, scale), compute("rcp", {"approx", "ftz", "f32"}, {scaled(divisor, scale)})};
  }

  const Graph& graph_;
  const Uses& uses_;
  const Doubts& doubts_;
  Rewriter rewriter_;
  std::map<Index, std::pair<Term, Term>> factors_;
};

std::vector<Fusion> choose(Code& code, const Card& card, const Rules& rules) {
  Graph graph(code);
  simplify(graph, rules.fuses);
  const Uses uses(graph);
  const Doubts doubts(graph, uses);
  const Stretches stretches(graph, uses, doubts, card);

  Chooser chooser(code, graph, uses, doubts);
  std::vector<Fusion> fusions;
  const auto line = [&](Index value) {
    return value == none ? 0 : graph.operation_of(graph[value]).where.ptx;
  };
  const std::vector<Contraction> contractions = contract(graph, uses, doubts, stretches, rules);
  for (const Contraction& each : contractions) {
    chooser.fuse(each);
    fusions.push_back({line(each.sum), line(each.product), each.is_sure});
  }
  for (const Index value : graph.value_of_operation) {
    if (value != none) chooser.settle(value);
  }
  for (const Scaling& each :
       rules.fuses ? find_scalings(graph, uses, doubts, contractions) : std::vector<Scaling>()) {
    chooser.scale(each);
    fusions.push_back({line(each.value), line(each.product), each.is_sure});
  }
  std::move(chooser).apply();
  return fusions;
}

}  // namespace
}  // namespace fusion

std::vector<Fusion> choose_as_ptxas(Code& code, const Card& card, bool fuses, int version) {
  constexpr int version_of_cuda_13_1 = 91;
  if (card.capability >= 120) fusion::split_f32x2(code);
  std::vector<Fusion> fusions = fusion::choose(code, card, {fuses, version < version_of_cuda_13_1});

  std::erase_if(code.operations, [](const Operation& each) { return each.opcode == "pragma"; });
  for (Operation& each : code.operations) {
    if (each.opcode == "label") each.modifiers.clear();
    std::erase(each.modifiers, fusion::lane_mark);
  }
  return fusions;
}

}  // namespace tcnum::ptx::detail
