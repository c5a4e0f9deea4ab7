// Devices for a machine without a GPU.
#pragma once

#include <functional>

#include "tcnum/device.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::test {

/// Computes each instruction as the catalog says, and then lets `tamper` change the result.
class StandIn final : public Device {
 public:
  using Tamper = std::function<void(const Operands&, Matrix&)>;

  explicit StandIn(Tamper tamper = {}, Card card = {"NVIDIA H100 PCIe", "sm_90", "none"})
      : tamper_(std::move(tamper)), card_(std::move(card)) {}

  Card card() const override { return card_; }

  Matrix run(const Instruction& instruction, const Operands& operands) const override {
    Matrix d(instruction.model.accumulation.format, result_shape(instruction, operands));
    mma(instruction, operands, d.mutable_view());
    if (tamper_) tamper_(operands, d);
    return d;
  }

 private:
  Tamper tamper_;
  Card card_;
};

inline const Instruction& row_named(std::string_view gpu, const std::string& name) {
  return find_instruction(gpu, Query{.name = name});
}

inline const Instruction& hopper_f16() { return row_named("H100", "mma.m16n8k16.f32.f16.f16.f32"); }

}  // namespace tcnum::test
