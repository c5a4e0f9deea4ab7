#include "tcnum/unit.hpp"

#include "model/limits.hpp"
#include "support/text.hpp"

namespace tcnum {

EnumNames enum_names(Subnormals /*unused*/) {
  static constexpr std::string_view names[] = {"keep", "flush", "flush_positive"};
  return {"rule for subnormals", names};
}

EnumNames enum_names(ProductOverflow /*unused*/) {
  static constexpr std::string_view names[] = {"finite", "infinite", "positive_infinite"};
  return {"rule for a product's overflow", names};
}

EnumNames enum_names(ZeroSign /*unused*/) {
  static constexpr std::string_view names[] = {"positive", "underflow", "ieee"};
  return {"rule for the sign of zero", names};
}

EnumNames enum_names(NanRule /*unused*/) {
  static constexpr std::string_view names[] = {"fixed", "propagate", "keep_addend", "stepwise"};
  return {"rule for NaNs", names};
}

EnumNames enum_names(Sparsity /*unused*/) {
  static constexpr std::string_view names[] = {"dense", "2:4", "1:2", "4:8"};
  return {"sparsity", names};
}

Unit fma_chain(const Format& operands, const Format& accumulator) {
  return correctly_rounded(operands, 1, accumulator);
}

Unit correctly_rounded(const Format& operands, Index k, const Format& accumulator) {
  if (k < 0 || k > detail::max_instruction_k)
    detail::fail("k is ", k, "; it must be 0 to ", detail::max_instruction_k);
  return Model{.a = operands,
               .b = operands,
               .block_size = k == 0 ? 1 : static_cast<int>(k),
               .summation = Exact{},
               .accumulation = {.format = accumulator}};
}

}  // namespace tcnum
