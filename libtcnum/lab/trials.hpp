// Repeating a study with other seeds, and summarising the trials.
#pragma once

#include "lab/setup.hpp"

namespace tcnum::detail::lab {

StudyOptions trial_options();

/// Whether the table will hold statistics of several trials, and not their own figures.
bool is_summarised(const Setup& setup);

/// One trial gives the study's own table.
Table run_trials(const StudyEntry& study, const Setup& setup);

}  // namespace tcnum::detail::lab
