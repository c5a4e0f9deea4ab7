// Goes through the operations, and reads their modifiers.
#include "ptx/decode/decoder.hpp"

#include <algorithm>
#include <utility>

#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr std::uint32_t undefined_label = ~std::uint32_t{0};

}  // namespace

Decoder::Decoder(const Syntax& syntax, const Code& code, const Card& own_card, const Target& own_target)
    : card(own_card),
      target(own_target),
      syntax_(syntax),
      code_(code),
      mentions_(code.registers.size()),
      label_steps_(code.labels, undefined_label) {
  for (const Register& each : code.registers) registers_.push_back({slots_of(each.type)});
  const auto count = [&](std::uint32_t number) { ++mentions_[number]; };
  for (const Operation& each : code.operations) {
    // A mov only writes its first operand, as when Triton clears the result of an atomic operation.
    const std::size_t first = each.opcode == "mov" && !each.operands.empty() ? 1 : 0;
    for (const Term& term : std::span(each.operands).subspan(first)) for_each_named_register(term, count);
    if (each.guard) for_each_named_register(*each.guard, count);
  }
}

Program Decoder::run() && {
  for (const Operation& each : code_.operations) {
    if (each.opcode == "label") {
      label_steps_[each.operands[0].value] = static_cast<std::uint32_t>(program_.steps.size());
    } else if (each.opcode != "pragma") {
      decode(each);
    }
  }
  for (Step& step : program_.steps) {
    for (std::uint32_t& each : step.targets) {
      each = label_steps_[each];
      if (each >= program_.steps.size())
        fail(program_.origins[step.origin].location, ": it jumps to a label that is declared twice");
    }
  }
  allocate_registers(program_, registers_);
  static_cast<Frame&>(program_) = code_;
  return std::move(program_);
}

void Decoder::decode(const Operation& each) {
  tcnum::detail::checkpoint(1 << 10);
  operation_ = &each;
  next_operand_ = 0;
  program_.origins.push_back(
      {each.written.empty() ? each.opcode : each.written, each.spelling(), location_of(syntax_, each.where)});
  if (each.remark) remark(each.remark->kind, each.remark->text);
  const Row* const row = find_row(each);
  if (row == nullptr) refuse("is not supported");
  modifiers_.assign(each.modifiers.begin() + std::ranges::count(row->name, '.'), each.modifiers.end());
  set_guard(each);
  row->decode(*this);
  if (!modifiers_.empty()) refuse("is not supported with .", modifiers_[0]);
  if (has_operand()) refuse("has too many operands");
  for (const auto& extend : std::exchange(afterwards_, {})) extend();
}

void Decoder::set_guard(const Operation& each) {
  guard_.reset();
  if (!each.guard) return;
  Term plain = *each.guard;
  plain.is_negated = false;
  Operand guard = source(plain, Type::pred);
  // One of its steps could change the guard of the next.
  bool is_operand = false;
  for (const Term& term : each.operands)
    for_each_named_register(term, [&](std::uint32_t number) { is_operand |= number == plain.value; });
  if (plain.kind == Term::Kind::reg && is_operand) {
    const Operand copy = temporary(Type::pred);
    emit_lanewise({copy, guard}, [](bool p) { return p; });
    guard = as_source(copy);
  }
  guard_ = guard;
}

Step& Decoder::emit(std::vector<Operand> operands, Action action) {
  return program_.steps.emplace_back(Step{.action = std::move(action),
                                          .operands = std::move(operands),
                                          .guard = guard_,
                                          .guard_is_negated = guard_ && operation_->guard->is_negated,
                                          .origin = static_cast<std::uint32_t>(program_.origins.size() - 1)});
}

void Decoder::refuse_because(const std::string& why) const {
  fail(location_of(syntax_, operation_->where), ": ", operation_->spelling(), " ", why);
}

void Decoder::require(int capability) const {
  if (card.capability < capability) refuse("needs sm_", capability, ", but the GPU is sm_", card.capability);
}

void Decoder::remark(Remark::Kind kind, std::string text) {
  Origin& origin = program_.origins.back();
  origin.remarks.push_back({kind, origin.opcode, std::move(text), origin.location});
}

bool Decoder::take(std::string_view modifier) { return !take_one({modifier}).empty(); }

std::string_view Decoder::take_one(std::initializer_list<std::string_view> choices) {
  const auto found = std::ranges::find_first_of(modifiers_, choices);
  if (found == modifiers_.end()) return {};
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

std::optional<std::string> Decoder::take_after(std::string_view prefix) {
  const auto found =
      std::ranges::find_if(modifiers_, [&](std::string_view each) { return each.starts_with(prefix); });
  if (found == modifiers_.end()) return std::nullopt;
  return std::string(take_one({*found}).substr(prefix.size()));
}

void Decoder::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view each : modifiers) take(each);
}

Type Decoder::take_type(std::initializer_list<Type> allowed) {
  const auto found =
      std::ranges::find_if(modifiers_, [](std::string_view each) { return find_type(each).has_value(); });
  if (found == modifiers_.end()) refuse("lacks a type that is supported");
  const Type type = find_type(take_one({*found})).value();
  if (allowed.size() > 0 && std::ranges::count(allowed, type) == 0) refuse("is not supported in .", type);
  return type;
}

Space Decoder::take_space() {
  const std::string_view name = take_one({"global", "const", "local", "shared", "shared::cta",
                                          "shared::cluster", "param", "param::entry", "param::func"});
  if (name.starts_with("shared")) return name == "shared::cluster" ? Space::shared_cluster : Space::shared;
  if (name.starts_with("param")) return Space::parameter;
  return name.empty()       ? Space::generic
         : name == "global" ? Space::global
         : name == "const"  ? Space::constant
                            : Space::local;
}

bool Decoder::take_ordering() {
  ignore({"weak", "cta", "cluster", "gpu", "sys"});
  return !take_one({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}).empty();
}

}  // namespace tcnum::ptx::detail
