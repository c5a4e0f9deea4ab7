// Each output of a convolution is a product's, and is judged as one.
#include <mutex>

#include "check/given_result.hpp"
#include "check/verdict/judgements.hpp"
#include "ops/convolution/unfolding.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"

namespace tcnum {

CheckResult check_convolution(const MatrixView& actual, const Unit& unit, const ConvolutionOperands& operands,
                              const ConvolutionSchedule& schedule, const Execution& execution) {
  const detail::FloatEnvironment environment;
  detail::validate_convolution(unit, schedule);
  const Shape shape = convolution_shape(operands);
  const detail::GivenResult given(actual, shape, schedule.product.out.value_or(actual.format));
  detail::Judgements all(shape, given.format());
  std::mutex mutex;
  detail::for_each_unfolded_product(
      unit, operands, schedule, execution, [&](const detail::UnfoldedProduct& product) {
        Schedule storing = product.schedule;
        storing.out = given.format();
        const Matrix expected = matmul(unit, product.operands, storing, product.execution);
        const detail::Problem problem = detail::bind(unit, product.operands, storing);
        const detail::Judge judge(problem);
        detail::TermReader reader(problem);
        const detail::Terms* terms = nullptr;
        detail::Judgements own(shape, given.format());
        for_each_position(expected.shape(), [&](const Position& at) {
          const Position output = product.position(shape, at.row, at.column);
          if (given.code(output) == expected.code(at)) return;
          if (terms == nullptr) terms = reader.terms_of(detail::Window{{}, expected.shape()}).data();
          detail::Judgement judgement = judge.judge(at, terms[at.row * expected.shape().columns + at.column],
                                                    expected.code(at), given.code(output));
          judgement.discrepancy.at = output;
          own.add(judgement);
        });
        const std::lock_guard lock(mutex);
        all.merge(own);
      });
  return all.close(shape.size());
}

}  // namespace tcnum
