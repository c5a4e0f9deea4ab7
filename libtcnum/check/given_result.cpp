#include "check/given_result.hpp"

#include "format/arithmetic.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

bool survives(const Format& from, Code code, const Format& to) {
  const Number given = unpack(from, code);
  const Number kept = unpack(to, convert(from, code, to));
  return given == kept || (given.is_zero() && kept.is_zero());
}

}  // namespace

GivenResult::GivenResult(const MatrixView& saved, const Shape& shape, const std::optional<Format>& out)
    : saved_(saved), format_(out.value_or(saved.format)) {
  validate(saved.format);
  if (saved.shape != shape) fail("the actual result is ", saved.shape, ", but the product is ", shape);
  if (saved.data == nullptr && shape.size() > 0) fail("the actual result is ", shape, " but has no data");
}

Code GivenResult::code(const Position& at) const {
  const Code saved = saved_.code(at);
  if (saved_.format == format_) return saved & low_bits(format_.bits());
  if (!survives(saved_.format, saved, format_)) {
    fail("the actual result is in ", saved_.format, ", and its element ", at, ", ", saved_.value(at),
         ", is no value of the output's format, ", format_, "; name the format that the kernel stored");
  }
  return convert(saved_.format, saved, format_);
}

void require_host_memory(const Execution& execution) {
  if (execution.cuda.device_memory) fail("check reads host memory; copy the operands and the result there");
}

bool fits(const MatrixView& matrix, const Format& format) {
  if (holds(format, matrix.format)) return true;
  for (Index n = 0; n < matrix.shape.size(); ++n) {
    const Code code = matrix.code(matrix.shape.position(n));
    if (!survives(matrix.format, code, format)) return false;
    // Widening keeps a NaN's payload or, on a GPU, sets all its bits.
    const Code payload = code & low_bits(matrix.format.fraction_bits);
    if (unpack(matrix.format, code).is_nan() && payload != low_bits(matrix.format.fraction_bits) &&
        (payload & low_bits(std::max(matrix.format.fraction_bits - format.fraction_bits, 0))) != 0)
      return false;
  }
  return true;
}

}  // namespace tcnum::detail
