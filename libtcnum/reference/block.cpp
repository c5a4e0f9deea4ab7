#include "reference/block.hpp"

namespace tcnum::detail {

Code finish_block(Datapath& path, std::span<const Term> terms, const Number& c, Code c_code) {
  Number sum = sum_block(path, terms, c);
  sum = path.report(Step::sum, Event::several, sum, sum);
  const Number result = path.report(Step::result, Event::several, sum, round_sum(path, sum));
  return result.is_nan() ? choose_nan(path.model(), terms, c_code) : pack(path.accumulator(), result);
}

}  // namespace tcnum::detail
