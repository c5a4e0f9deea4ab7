// What a caller may not have meant.
#pragma once

#include <string>
#include <vector>

#include "tcnum/execution.hpp"
#include "tcnum/operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace TCNUM_EXPORT tcnum {

struct Warning {
  std::string field;   ///< Its keyword, such as "split_k_size".
  std::string option;  ///< The same as the command spells it.
  std::string text;    ///< The rest of a sentence that starts with either.

  friend bool operator==(const Warning&, const Warning&) = default;
};

/// The fields that have no effect on this product, and the layouts of scales that were inferred where another
/// fits too. A field that has its value in `base`, such as a preset, draws no warning. No element is read.
std::vector<Warning> find_warnings(const Unit& unit, const Operands& operands, const Schedule& schedule,
                                   const Execution& execution = {}, const Schedule& base = {});

/// Whether the unit or the schedule rounds stochastically anywhere.
bool is_stochastic(const Unit& unit, const Schedule& schedule = {});

std::string to_string(const Warning& warning);

}  // namespace tcnum
