// What a row of the table of instructions reads its statement with, and adds its steps to.
#pragma once

#include <tuple>

#include "ptx/decode/registers.hpp"
#include "ptx/machine/machine.hpp"
#include "support/vectorised.hpp"

namespace tcnum::ptx::detail {

/// Where an access goes, in each lane.
struct Address {
  Operand base;  ///< Of 32 or 64 bits.
  std::uint64_t offset = 0;
};

/// `operand` is the step's copy of an Address's base.
Lanes<std::uint64_t> addresses_of(const Warp& warp, const Operand& operand, std::uint64_t offset);

/// The type whose operands are handed to a function as T. A 16-bit float travels as its bits.
template <class T>
constexpr Type type_of() {
  if constexpr (std::is_same_v<T, bool>) return Type::pred;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::f32 : Type::f64;
  const auto first = static_cast<int>(std::is_signed_v<T> ? Type::s8 : sizeof(T) > 8 ? Type::b8 : Type::u8);
  return static_cast<Type>(first + std::countr_zero(sizeof(T)));
}

/// Whether a function of one lane gains from wider vectors or fused multiply-adds, at thrice the code.
enum class Width : std::uint8_t { plain, wide };

/// A row takes each modifier and operand that it understands. Any that is left refuses the instruction.
class Decoder {
 public:
  Decoder(const Syntax& syntax, const Code& code, const Card& card, const Target& target);
  /// Decodes every operation.
  Program run() &&;

  const Card& card;
  const Target& target;

  const Operation& operation() const { return *operation_; }
  /// Throws an Error with the instruction, its line and these parts, which say why.
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    refuse_because(concat(parts...));
  }
  /// Refuses the instruction on a card below this compute capability.
  void require(int capability) const;
  /// Reported if the instruction runs.
  void remark(Remark::Kind kind, std::string text);

  // Modifiers.

  bool take(std::string_view modifier);
  /// The first that is left and is one of these, or an empty string.
  std::string_view take_one(std::initializer_list<std::string_view> choices);
  /// The first that is left and starts with `prefix`, less the prefix.
  std::optional<std::string> take_after(std::string_view prefix);
  /// Takes all of these that it has, as they change no result.
  void ignore(std::initializer_list<std::string_view> modifiers);
  /// The first that is left and is a type. Refuses if there is none, or it is not one of any that are given.
  Type take_type(std::initializer_list<Type> allowed = {});
  /// The first state space that is left, or Space::generic.
  Space take_space();
  /// Takes the scope and the order, and returns whether the access is volatile, or has any order but .weak.
  bool take_ordering();

  // Operands, from the left.

  bool has_operand() const { return next_operand_ < operation_->operands.size(); }
  const Term& peek() const;
  const Term& next();
  /// A register that is wider than the type is cut for a source, and extended after a result.
  Operand source(Type type) { return source(next(), type); }
  Operand source(const Term& term, Type type);
  Operand result(Type type) { return result(next(), type); }
  Operand result(const Term& term, Type type);
  /// Of a list in braces, or of a lone operand. `count` is checked unless it is 0.
  std::vector<Operand> sources(Type type, std::size_t count = 0);
  std::vector<Operand> results(Type type, std::size_t count = 0);
  /// Of a|b, whose b may be missing.
  std::pair<Operand, std::optional<Operand>> result_pair(Type first, Type second);
  Address address(Space space) { return address(next(), space); }
  Address address(const Term& term, Space space);
  /// An operand that must be a number.
  std::int64_t immediate();
  std::uint32_t label(const Term& term) const;
  /// As it was declared. The term must be a register.
  Type register_type(const Term& term) const { return code_.registers[term.value].type; }
  /// Whether any other operation names this register.
  bool is_used(const Term& term) const { return term.kind == Term::Kind::reg && mentions_[term.value] > 1; }

  /// A new register, to write. as_source() then reads it.
  Operand temporary(Type type);
  static Operand as_source(Operand operand) { return {operand.slot, operand.slots, operand.is_constant}; }
  /// For a step that both reads and writes it, or leaves it as it is in some lanes.
  static Operand as_updated(Operand operand) { return {operand.slot, operand.slots, false, true, true}; }
  /// The predicate that add.cc writes and addc reads, to write.
  Operand carry();
  Operand constant(Type type, std::uint64_t bits);

  // Steps. An instruction may have several, and each takes its guard.

  /// The action must reach the operands through the step, since they move when registers are allocated.
  Step& emit(std::vector<Operand> operands, Action action);

  /// A step that sets the first operand to `f` of the others, lane by lane. `f` also meets the values of
  /// lanes that are not active, so it must take any.
  template <Width width = Width::plain, class F>
  Step& emit_lanewise(std::vector<Operand> operands, F f) {
    return emit(std::move(operands), Lanewise<width, F, decltype(&F::operator())>{std::move(f)});
  }

  /// The same on the instruction's remaining operands, whose types are those of `f`.
  template <Width width = Width::plain, class F>
  void compute(F f) {
    emit_lanewise<width>(operands_for(Lanewise<width, F, decltype(&F::operator())>::types), std::move(f));
  }

 private:
  template <Width, class F, class Call>
  struct Lanewise;

  template <Width width, class F, class Result, class... Sources>
  struct Lanewise<width, F, Result (F::*)(Sources...) const> {
    [[maybe_unused]] static constexpr std::array types{type_of<Result>(), type_of<Sources>()...};
    F f;

    void operator()(Warp& warp, const Step& step) const {
      const auto loop = [&]<std::size_t... index>(std::index_sequence<index...>) {
        [[maybe_unused]] const std::tuple<Lanes<Sources>...> sources{warp.read<Sources>(step[index + 1])...};
        Lanes<Result> results;
        for (int lane = 0; lane < warp_size; ++lane) results[lane] = f(std::get<index>(sources)[lane]...);
        warp.write(step[0], results);
      };
      if constexpr (width == Width::wide) {
        tcnum::detail::vectorised([&] { loop(std::index_sequence_for<Sources...>()); });
      } else {
        loop(std::index_sequence_for<Sources...>());
      }
    }
  };

  [[noreturn]] void refuse_because(const std::string& why) const;
  void decode(const Operation& operation);
  std::vector<Operand> operands_for(std::span<const Type> types);
  std::span<const Term> next_items(std::size_t count);
  Operand register_of(const Term& term);
  Operand number(const Term& term, Type type);
  Operand variable_address(const Term& term, Type type);
  Operand special(const std::string& name, Type type);
  Operand new_register(int slots);
  void set_guard(const Operation& operation);

  const Syntax& syntax_;
  const Code& code_;
  Program program_;
  std::vector<RegisterUse> registers_;
  std::vector<std::uint32_t> mentions_;
  std::vector<std::uint32_t> label_steps_;
  std::map<std::pair<std::uint8_t, std::uint64_t>, std::uint32_t> constants_;
  std::map<std::string, Operand> specials_;
  std::optional<Operand> carry_;

  // Of the operation in hand.
  const Operation* operation_ = nullptr;
  std::vector<std::string_view> modifiers_;
  std::size_t next_operand_ = 0;
  std::optional<Operand> guard_;
  /// What must follow its steps, to extend its results.
  std::vector<std::function<void()>> afterwards_;
};

}  // namespace tcnum::ptx::detail
