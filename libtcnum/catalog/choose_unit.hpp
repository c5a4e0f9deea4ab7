// The one way to choose a unit, which the command, C, Python, the studies and files all take.
#pragma once

#include "model/field_table.hpp"
#include "tcnum/options.hpp"

namespace tcnum::detail {

const FieldTable<Options>& unit_option_table();

/// The public choose_unit(). `from_file` reads the model file, if the options name one.
ChosenUnit choose_unit(const Options& options, const OperandTraits& operands,
                       const std::function<ChosenUnit()>& from_file);

}  // namespace tcnum::detail
