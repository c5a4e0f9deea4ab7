#include "ptx/instructions/async/reduction.hpp"

#include "format/arithmetic.hpp"

namespace tcnum::ptx::detail {
namespace {

using Reducer = CopyReduction::Operator;

std::uint64_t reduce_integers(const CopyReduction& how, std::uint64_t old, std::uint64_t operand) {
  const bool is_less = (old ^ how.format.sign_mask()) < (operand ^ how.format.sign_mask());
  switch (how.op) {
    case Reducer::add: return old + operand;
    case Reducer::min: return is_less ? old : operand;
    case Reducer::max: return is_less ? operand : old;
    case Reducer::inc: return old >= operand ? 0 : old + 1;
    case Reducer::dec: return old == 0 || old > operand ? operand : old - 1;
    case Reducer::bit_and: return old & operand;
    case Reducer::bit_or: return old | operand;
    case Reducer::bit_xor: return old ^ operand;
  }
  return old;
}

std::uint64_t reduce_floats(const CopyReduction& how, std::uint64_t old, std::uint64_t operand) {
  using namespace tcnum::detail;
  const Format& format = how.format;
  const std::uint64_t sign = format.sign_mask();
  const auto flushed = [&](std::uint64_t code) {
    return how.flushes && (code & ~sign) >> (format.fraction_bits + format.padding_bits) == 0 ? code & sign
                                                                                              : code;
  };
  const Number x = unpack(format, flushed(old));
  const Number y = unpack(format, flushed(operand));
  if (how.op == Reducer::add) return flushed(pack(format, add(x, y, Rounding::rne)));

  if (x.is_nan() || y.is_nan()) return !x.is_nan() ? old : !y.is_nan() ? operand : default_nan(format);
  const auto key = [&](std::uint64_t code) { return (code & sign) != 0 ? ~code & (sign - 1) : code | sign; };
  return (key(old) < key(operand)) == (how.op == Reducer::min) ? old : operand;
}

}  // namespace

CopyReduction::Operator CopyReduction::take_operator(Decoder& d) {
  int op = 0;
  for (const char* name : {"add", "min", "max", "inc", "dec", "and", "or", "xor"}) {
    if (d.take(name)) return static_cast<Operator>(op);
    ++op;
  }
  d.refuse("names no reduction");
}

CopyReduction CopyReduction::take(Decoder& d) {
  using enum Type;
  const Operator op = take_operator(d);
  d.take("noftz");
  const Type type = d.take_type({b32, u32, s32, b64, u64, s64, f16, bf16, f32, f64});
  const Format format =
      is_float(type) ? parse_format(to_string(type)) : Format::integer(8 * bytes_of(type), is_signed(type));
  const CopyReduction reduction{op, format, type == f32};
  if (!reduction.is_defined()) d.refuse("has a reduction that does not go with its type");
  return reduction;
}

bool CopyReduction::is_defined() const {
  if (!format.is_integer()) return op == Operator::add || (op <= Operator::max && format.bytes() == 2);
  if (op == Operator::inc || op == Operator::dec) return format == Format::integer(32, false);
  return format.bytes() >= 4;
}

void CopyReduction::apply(Warp& warp, std::byte* memory, std::span<const std::byte> operands) const {
  if (op == Operator::add && !format.is_integer())
    warp.remark(Remark::Kind::may_differ, "a card adds these floating-point terms in no fixed order");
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

void CopyReduction::apply(Warp& warp, SharedMemory& shared, std::uint32_t address,
                          std::span<const std::byte> operands, Accessor by) const {
  const std::span<const std::byte> old =
      shared.unwatched(address, static_cast<std::uint32_t>(operands.size()));
  std::vector results(old.begin(), old.end());
  apply(warp, results.data(), operands);
  by.is_atomic = true;
  shared.write(address, results, by);
}

}  // namespace tcnum::ptx::detail
