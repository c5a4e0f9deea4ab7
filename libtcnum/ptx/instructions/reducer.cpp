#include "ptx/instructions/reducer.hpp"

#include "format/arithmetic.hpp"

namespace tcnum::ptx::detail {
namespace {

std::uint64_t reduce_integers(const Reducer& how, std::uint64_t old, std::uint64_t operand) {
  const bool is_less = (old ^ how.format.sign_mask()) < (operand ^ how.format.sign_mask());
  using enum Reducer::Operator;
  switch (how.op) {
    case add: return old + operand;
    case min: return is_less ? old : operand;
    case max: return is_less ? operand : old;
    case inc: return old >= operand ? 0 : old + 1;
    case dec: return old == 0 || old > operand ? operand : old - 1;
    case bit_and: return old & operand;
    case bit_or: return old | operand;
    case bit_xor: return old ^ operand;
  }
  return old;
}

std::uint64_t reduce_floats(const Reducer& how, std::uint64_t old, std::uint64_t operand) {
  using namespace tcnum::detail;
  const Format& format = how.format;
  const std::uint64_t sign = format.sign_mask();
  const auto flushed = [&](std::uint64_t code) {
    return how.flushes && (code & ~sign) >> (format.fraction_bits + format.padding_bits) == 0 ? code & sign
                                                                                              : code;
  };
  const Number x = unpack(format, flushed(old));
  const Number y = unpack(format, flushed(operand));
  if (how.op == Reducer::Operator::add) {
    const Number sum = add(x, y, Rounding::rne);
    // Only f64 hands on a NaN, and it does not even quiet it.
    if (sum.is_nan() && format == f64) return y.is_nan() ? operand : x.is_nan() ? old : 0xFFF8'0000'0000'0000;
    return flushed(pack(format, sum));
  }

  if (x.is_nan() || y.is_nan()) return !x.is_nan() ? old : !y.is_nan() ? operand : default_nan(format);
  const auto key = [&](std::uint64_t code) { return (code & sign) != 0 ? ~code & (sign - 1) : code | sign; };
  return (key(old) < key(operand)) == (how.op == Reducer::Operator::min) ? old : operand;
}

}  // namespace

Reducer::Operator Reducer::take_operator(Decoder& d) {
  int op = 0;
  for (const char* name : {"add", "min", "max", "inc", "dec", "and", "or", "xor"}) {
    if (d.take(name)) return static_cast<Operator>(op);
    ++op;
  }
  d.refuse("lacks an operation");
}

Reducer Reducer::of(const Decoder& d, Operator op, Type type) {
  const Reducer reducer{op, format_of(type).value_or(u8)};
  if (!reducer.is_defined() || type == Type::tf32 || type == Type::f32x2)
    d.refuse("has an operation that does not go with its type");
  return reducer;
}

bool Reducer::is_defined() const {
  if (!format.is_integer()) return op == Operator::add || (op <= Operator::max && format.bytes() == 2);
  if (op == Operator::inc || op == Operator::dec) return format == Format::integer(32, false);
  return format.bytes() >= 4;
}

void Reducer::reduce(std::byte* memory, std::span<const std::byte> operands) const {
  const auto size = static_cast<std::size_t>(format.bytes());
  for (std::size_t at = 0; at < operands.size(); at += size) {
    std::uint64_t old = 0;
    std::uint64_t operand = 0;
    std::memcpy(&old, memory + at, size);
    std::memcpy(&operand, &operands[at], size);
    const std::uint64_t result = (format.is_integer() ? reduce_integers : reduce_floats)(*this, old, operand);
    std::memcpy(memory + at, &result, size);
  }
}

}  // namespace tcnum::ptx::detail
