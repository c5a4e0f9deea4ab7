#include "reference/block.hpp"

namespace tcnum::detail {

Code finish_block(Datapath& path, std::span<const Term> terms, const Number& c, Code c_code,
                  bool ends_instruction) {
  const Model& model = path.model();
  const auto registers = ends_instruction ? model.accumulation.result_format : std::nullopt;
  Number sum = sum_block(path, terms, c);
  sum = path.report(Step::sum, Event::several, sum, sum);
  Number result = round_sum(path, sum);
  if (registers) result = path.round(result, *registers, Rounding::rne);
  result = path.report(Step::result, Event::several, sum, result);
  if (!result.is_nan()) return pack(path.accumulator(), result);
  return held_in(registers, path.accumulator(),
                 model.nans.rule == NanRule::stepwise ? stepwise_nan(model, terms, c, c_code)
                                                      : choose_nan(model, terms, c_code));
}

}  // namespace tcnum::detail
