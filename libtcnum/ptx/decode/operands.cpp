// Turns terms into operands, with the steps that some of them need.
#include "ptx/decode/decoder.hpp"
#include "ptx/decode/specials.hpp"

namespace tcnum::ptx::detail {

Lanes<std::uint64_t> addresses_of(const Warp& warp, const Operand& operand, std::uint64_t offset) {
  Lanes<std::uint64_t> addresses;
  if (operand.slots == 1) {
    const Lanes<std::uint32_t> bases = warp.read<std::uint32_t>(operand);
    for (int lane = 0; lane < warp_size; ++lane)
      addresses[lane] = static_cast<std::uint32_t>(bases[lane] + offset);
  } else {
    addresses = warp.read<std::uint64_t>(operand);
    for (std::uint64_t& each : addresses) each += offset;
  }
  return addresses;
}

const Term& Decoder::peek() const {
  if (!has_operand()) refuse("has too few operands");
  return operation_->operands[next_operand_];
}

const Term& Decoder::next() {
  const Term& term = peek();
  ++next_operand_;
  return term;
}

Operand Decoder::new_register(int slots) {
  registers_.push_back({static_cast<std::uint8_t>(slots)});
  return {static_cast<std::uint32_t>(registers_.size() - 1), registers_.back().slots, false, false, true};
}

Operand Decoder::temporary(Type type) {
  const Operand made = new_register(slots_of(type));
  registers_.back().is_temporary = true;
  return made;
}

Operand Decoder::carry() {
  if (!carry_) carry_ = new_register(1);
  return *carry_;
}

Operand Decoder::constant(Type type, std::uint64_t bits) {
  const std::uint8_t slots = slots_of(type);
  std::vector<Slot>& pool = program_.constants;
  const auto [place, is_new] = constants_.try_emplace({slots, bits}, static_cast<std::uint32_t>(pool.size()));
  if (is_new) {
    pool.resize(pool.size() + slots);
    auto* const bytes = reinterpret_cast<std::byte*>(&pool[place->second]);
    for (int lane = 0; lane < warp_size; ++lane)
      std::memcpy(bytes + std::size_t{4} * slots * lane, &bits, slots == 1 ? 4 : 8);
  }
  return {place->second, slots, true};
}

Operand Decoder::number(const Term& term, Type type) {
  const std::optional<std::uint64_t> bits = bits_of(term, type);
  if (!bits) refuse("has an operand that is no .", type);
  return constant(type, *bits);
}

Operand Decoder::special(const std::string& name, Type type) {
  const Special found = find_special(name);
  if (!found.value && !found.is_clock) refuse("reads ", name, ", which is not declared or not supported");
  if (found.varies) remark(Remark::Kind::may_differ, concat("a card's ", name, " varies from run to run"));
  if (found.is_clock) {
    const Operand now = temporary(type);
    emit({now}, [](Warp& warp, const Step& step) {
      const std::uint64_t time = warp.part<Ticks>().next();
      for_each_lane(warp.active, [&](int lane) {
        std::memcpy(warp.bytes_to_write(step[0], lane), &time, std::size_t{4} * step[0].slots);
      });
    });
    return as_source(now);
  }
  const auto [place, is_new] = specials_.try_emplace(name);
  if (is_new) {
    place->second = as_source(new_register(slots_of(type)));
    program_.specials.push_back({place->second, found.value});
  }
  return place->second;
}

Operand Decoder::register_of(const Term& term) {
  const Register& declared = code_.registers[term.value];
  if (!declared.special.empty()) return special(declared.special, declared.type);
  return {static_cast<std::uint32_t>(term.value), slots_of(declared.type)};
}

Operand Decoder::variable_address(const Term& term, Type type) {
  const bool is_parameter = term.value >> window_shift << window_shift == window_of(Space::parameter);
  if (term.space != Space::shared && term.space != Space::local && !is_parameter && bytes_of(type) != 8)
    refuse("needs 64 bits for an address");
  if (term.space != Space::shared || card.capability < 90) return constant(type, term.value);
  const Operand address = temporary(type);
  const Operand rank = special("%cluster_ctarank", Type::u32);
  if (address.slots == 1) {
    emit_lanewise({address, rank}, [base = static_cast<std::uint32_t>(term.value)](std::uint32_t x) {
      return base + (x << rank_shift);
    });
  } else {
    emit_lanewise({address, rank}, [base = term.value](std::uint32_t x) { return base + (x << rank_shift); });
  }
  return as_source(address);
}

Operand Decoder::source(const Term& term, Type type) {
  if (term.kind == Term::Kind::list && term.items.size() == 1) return source(term.items[0], type);
  if (term.kind == Term::Kind::variable && bytes_of(type) <= 8) return variable_address(term, type);
  if (term.kind != Term::Kind::reg) return number(term, type);
  const Operand own = register_of(term);
  if (own.slots == slots_of(type) && !term.is_negated) return own;
  const Operand changed = temporary(type);
  if (term.is_negated && type == Type::pred && own.slots == 1) {
    emit_lanewise({changed, own}, [](bool p) { return !p; });
  } else if (!term.is_negated && own.slots == 2 && changed.slots == 1) {
    emit_lanewise({changed, own}, [](std::uint64_t x) { return static_cast<std::uint32_t>(x); });
  } else {
    refuse("has a register of .", code_.registers[term.value].type, " where it takes a .", type);
  }
  return as_source(changed);
}

Operand Decoder::result(const Term& term, Type type) {
  if (term.kind == Term::Kind::list && term.items.size() == 1) return result(term.items[0], type);
  if (term.kind == Term::Kind::sink) return temporary(type);
  if (term.kind != Term::Kind::reg || term.is_negated || !code_.registers[term.value].special.empty())
    refuse("needs a register for its result");
  const Operand own{static_cast<std::uint32_t>(term.value), slots_of(code_.registers[term.value].type), false,
                    false, true};
  if (own.slots == slots_of(type)) return own;
  if (own.slots != 2 || slots_of(type) != 1)
    refuse("has a register of .", code_.registers[term.value].type, " where it gives a .", type);
  const Operand narrow = temporary(type);
  afterwards_.emplace_back([this, own, narrow, mask = is_signed(type) ? ~std::uint64_t{0} : 0xFFFFFFFF] {
    emit_lanewise({own, as_source(narrow)},
                  [mask](std::int32_t x) { return static_cast<std::uint64_t>(std::int64_t{x}) & mask; });
  });
  return narrow;
}

std::span<const Term> Decoder::next_items(std::size_t count) {
  const Term& term = next();
  const std::span<const Term> items =
      term.kind == Term::Kind::list ? std::span(term.items) : std::span(&term, 1);
  if (items.empty()) refuse("has an empty list");
  if (count != 0 && items.size() != count) refuse("has a list of ", items.size(), " where it takes ", count);
  return items;
}

std::vector<Operand> Decoder::sources(Type type, std::size_t count) {
  std::vector<Operand> all;
  for (const Term& item : next_items(count)) all.push_back(source(item, type));
  return all;
}

std::vector<Operand> Decoder::results(Type type, std::size_t count) {
  std::vector<Operand> all;
  for (const Term& item : next_items(count)) all.push_back(result(item, type));
  return all;
}

std::pair<Operand, std::optional<Operand>> Decoder::result_pair(Type first, Type second) {
  const Term& term = next();
  if (term.kind != Term::Kind::pair) return {result(term, first), std::nullopt};
  return {result(term.items[0], first), result(term.items[1], second)};
}

std::vector<Operand> Decoder::operands_for(std::span<const Type> types) {
  std::vector<Operand> all{result(types[0])};
  for (const Type type : types.subspan(1)) all.push_back(source(type));
  return all;
}

Address Decoder::address(const Term& term, Space space) {
  if (term.kind != Term::Kind::address) refuse("needs an address in brackets");
  const Term& base = term.items[0];
  if (base.kind == Term::Kind::reg && !base.is_negated) {
    const Operand own = register_of(base);
    if (own.slots > 2) refuse("has an address of more than 64 bits");
    return {own, term.value};
  }
  const bool is_generic = space == Space::generic && base.space != Space::parameter;
  const std::uint64_t window = base.kind == Term::Kind::variable && is_generic ? window_of(base.space) : 0;
  // Space::shared means the block's own, whatever the rank.
  if (base.kind == Term::Kind::variable && space == Space::shared)
    return {constant(Type::u64, base.value), term.value};
  return {source(base, Type::u64), term.value + window};
}

std::int64_t Decoder::immediate() {
  const Term& term = next();
  if (term.kind != Term::Kind::integer) refuse("needs an integer constant");
  return static_cast<std::int64_t>(term.value);
}

std::uint32_t Decoder::label(const Term& term) const {
  if (term.kind != Term::Kind::label) refuse("needs a label");
  return static_cast<std::uint32_t>(term.value);
}

}  // namespace tcnum::ptx::detail
