// What a library does on a card, whatever the shape.
#pragma once

#include "tcnum/catalog.hpp"
#include "tcnum/schedule.hpp"

namespace tcnum::detail {

struct Habits {
  Rounding tf32_conversion = Rounding::rne;
  Index fp8_promotion = 0;                                ///< Without fast accumulation.
  EpilogueOrder c_epilogue = EpilogueOrder::fused_alpha;  ///< Of unsplit 16-bit kernels, for a beta of 1.
  bool f16_accumulation = false;                          ///< Whether it is on offer.
  std::optional<Format> f16_gradients = {};  ///< What their operands are truncated to, if anything.
};

/// From a line of options, and back.
Habits parse_habits(std::string_view line);
std::string to_string(const Habits& habits);

/// As vendors' documents and public reports have them. Null stands for no GPU.
Habits reported_habits(const Architecture* architecture);

}  // namespace tcnum::detail
