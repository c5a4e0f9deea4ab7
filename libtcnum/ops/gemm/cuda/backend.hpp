// The CUDA back end.
#pragma once

#include "engine/cuda/engine.hpp"
#include "plan/problem.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail::cuda {

/// A caller's operands, fit to be bound. If they are in device memory they are checked to be so, and the part
/// of a sparse A that binding reads is brought to the host.
class BindableOperands {
 public:
  /// A caller's result `d` is checked with them.
  BindableOperands(const Unit& unit, const Operands& given, const Execution& execution,
                   const std::optional<MutableMatrixView>& d = {});
  BindableOperands(const BindableOperands&) = delete;
  BindableOperands& operator=(const BindableOperands&) = delete;
  ~BindableOperands() = default;

  const Operands& get() const { return operands_; }

 private:
  Operands operands_;
  Matrix pattern_;
};

/// A result that overlaps an operand is first gathered elsewhere.
enum class Delivery : std::uint8_t { direct, at_the_end };

/// Cuts the result into slabs and runs the schedule on each. Throws if no kernel takes the unit.
Report run(const Problem& problem, const Execution& execution, const MutableMatrixView& d,
           const Limits& limits = {}, Delivery delivery = Delivery::direct);

}  // namespace tcnum::detail::cuda
