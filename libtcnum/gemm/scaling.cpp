#include "gemm/scaling.hpp"

#include "gemm/epilogue.hpp"

namespace tcnum::detail {

PromotionRule::PromotionRule(const Problem& problem)
    // Scales make an integer unit's partial sums fractional.
    : registers_(problem.scales_each_chain && problem.model().a.is_integer()
                     ? f32
                     : problem.model().accumulation.format),
      in_turn_(problem.a_scale && problem.b_scale && problem.a_scale->block_rows == 1 &&
               problem.b_scale->block_columns == 1 && problem.shape.columns > 1) {}

EpilogueRule::EpilogueRule(const Problem& problem)
    : registers_(epilogue_registers(problem)),
      out_(problem.out),
      overflow_(problem.schedule.out_overflow),
      order_(problem.schedule.epilogue),
      has_c_(problem.epilogue_c.has_value()),
      has_bias_(problem.bias.has_value()),
      alpha_(registers_.load(problem.schedule.alpha)),
      beta_(registers_.load(problem.schedule.beta)) {
  if (problem.scales_each_chain || (!problem.a_scale && !problem.b_scale)) return;
  const bool vary = (problem.a_scale && problem.a_scale->view.shape.rows > 1) ||
                    (problem.b_scale && problem.b_scale->view.shape.columns > 1);
  scales_ = vary ? Scales::vectors : Scales::scalars;
}

}  // namespace tcnum::detail
