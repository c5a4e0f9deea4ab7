// The list of studies.
#include "lab/setup.hpp"
#include "lab/trials.hpp"
#include "support/float_environment.hpp"

namespace tcnum::detail::lab {
namespace {

const std::vector<StudyEntry>& study_entries() {
  static const std::vector<StudyEntry> entries = [] {
    std::vector all{error_study(),  stages_study(),    chain_study(),      growth_study(),
                    sweep_study(),  multiword_study(), refinement_study(), features_study(),
                    faults_study(), worst_study(),     differ_study()};
    for (StudyEntry& entry : all) {
      if (!entry.parameters.empty()) entry.about.options = joined({entry.about.options, trial_options()});
    }
    return all;
  }();
  return entries;
}

}  // namespace
}  // namespace tcnum::detail::lab

namespace tcnum {

std::span<const Study> studies() {
  static const std::vector<Study> all = [] {
    std::vector<Study> list;
    for (const auto& entry : detail::lab::study_entries()) list.push_back(entry.about);
    return list;
  }();
  return all;
}

Table run_study(std::string_view name, const StudyInput& input, const Execution& execution) {
  const detail::FloatEnvironment environment;
  std::vector<std::string> names;
  for (const auto& entry : detail::lab::study_entries()) {
    if (detail::folded(name) == entry.about.name) {
      const ProgressScope scope(execution.progress);
      detail::lab::NoteList notes;
      const detail::lab::Setup setup(entry.about, input, execution, notes);
      Table table = entry.parameters.empty() ? entry.run(setup) : detail::lab::run_trials(entry, setup);
      if (entry.parameters.empty()) table.instructions = setup.instructions();
      table.notes = notes.texts();
      return table;
    }
    names.push_back(entry.about.name);
  }
  detail::fail("unknown study ", detail::quoted(name), "; use ", detail::join(names));
}

}  // namespace tcnum
