// The one way to choose a unit, which the command, C, Python, the studies and files all take.
#pragma once

#include "model/field_table.hpp"
#include "tcnum/options.hpp"

namespace tcnum::detail {

const FieldTable<Options>& unit_option_table();

/// The public choose_unit(). `from_file` reads the model file, if the options name one.
ChosenUnit choose_unit(const Options& options, const OperandTraits& operands,
                       const std::function<ChosenUnit()>& from_file);

/// A chain of fused multiply-adds on these operands, by default into the usual accumulator for them.
Unit fma_baseline(const Format& a, const Format& b, const std::optional<Format>& accumulator = {});

/// The options that name a unit, followed by those of its operands' formats and of the schedule.
std::vector<std::string> product_options(std::vector<std::string> unit, const Model& model,
                                         const Schedule& schedule);

}  // namespace tcnum::detail
