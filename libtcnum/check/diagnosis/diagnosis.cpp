#include "check/diagnosis/diagnosis.hpp"

#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// Calls `action` with the design, unless its options do not go together.
void if_valid(const KernelDesign& design, const Execution& execution, const auto& action) {
  try {
    action(BoundDesign(design, execution));
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    return;
  }
}

template <class Record>
void add_changes(const Record& from, const Record& to, std::vector<std::string>& words) {
  const std::vector<Field> before = fields(from);
  const std::vector<Field> after = fields(to);
  for (std::size_t n = 0; n < after.size(); ++n) {
    if (after[n] != before[n])
      words.push_back(concat(table_of<Record>().options[n].name, " ", after[n].text()));
  }
}

}  // namespace

std::vector<double> ProductWitnesses::exact_sums(const KernelDesign& other) const {
  std::vector<double> found(all.size(), NAN);
  if_valid(other, submission.execution, [&](const BoundDesign& own) {
    found = sums([&](const WrongOutput& each) { return own.terms_of(each.at).outer.sum; });
  });
  return found;
}

bool ProductWitnesses::are_given_by(const KernelDesign& other, Index misses) const {
  bool are_given = false;
  if (submission.activation) return false;
  if_valid(other, submission.execution, [&](const BoundDesign& own) {
    are_given =
        every([&](const WrongOutput& each) { return own.code_of(each.at) == each.code || --misses >= 0; });
  });
  return are_given;
}

std::string changed_options(const KernelDesign& design, const KernelDesign& other) {
  std::vector<std::string> words;
  if (design.unfolding) add_changes(design.unfolding->layout, other.unfolding->layout, words);
  add_changes(design.schedule, other.schedule, words);
  return join(words, " ");
}

}  // namespace tcnum::detail
