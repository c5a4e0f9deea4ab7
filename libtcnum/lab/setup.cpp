// Reading a study's options.
#include "lab/setup.hpp"

#include <algorithm>
#include <cmath>

#include "model/field_table.hpp"

namespace tcnum::detail::lab {
namespace {

constexpr Index longest_list = 4096;
/// Beyond any count that could finish, and small enough that two of them multiply without overflow.
constexpr Index largest_count = Index{1} << 30;

const StudyOption* find_study_option(const Study& study, std::string_view name) {
  for (const StudyOption& option : study.options) {
    if (folded(option.name) == folded(name)) return &option;
  }
  return nullptr;
}

void append_item(std::vector<std::string>& items, std::string_view option, std::string_view item) {
  if (item.empty()) fail("option ", option, " has an empty item");
  const std::size_t dots = item.find("..");
  if (dots == std::string_view::npos) return items.push_back(std::string(item));
  const auto first = parse_integer<int>(item.substr(0, dots));
  const auto last = parse_integer<int>(item.substr(dots + 2));
  if (!first || !last || *last < *first || Index{*last} - *first >= longest_list)
    fail("option ", option, ": ", detail::quoted(item), " is not a rising range of up to ", longest_list,
         " integers");
  for (Index n = *first; n <= *last; ++n) items.push_back(concat(n));
}

}  // namespace

void NoteList::add(const std::string& label, const std::vector<Note>& notes) {
  for (const Note& note : notes) {
    std::string kind = to_string(note);
    if (!label.empty()) std::erase_if(kind, [](char letter) { return letter >= '0' && letter <= '9'; });
    const std::string head = label.empty() ? "" : label + ": ";
    if (kinds_.insert(head + kind).second) texts_.push_back(head + to_string(note));
  }
}

Setup::Setup(const Study& study, const StudyInput& input, const Execution& execution, NoteList& notes,
             Index trial)
    : study_(study), input_(input), execution_(execution), notes_(notes), trial_(trial) {
  for (const auto& [name, value] : input.options) {
    const StudyOption* option = find_study_option(study, name);
    if (option == nullptr) {
      std::vector<std::string> names;
      for (const StudyOption& each : study.options) names.push_back(each.name);
      fail("the study ", study.name, " has no option ", detail::quoted(name), "; it has ", join(names));
    }
    if (trimmed(value).empty()) fail("option ", option->name, " has no value");
    if (!given_.emplace(option->name, value).second) fail("option ", option->name, " is given twice");
  }
  if (input.operands && study.takes_matrix)
    fail("the study ", study.name, " takes a matrix and perhaps a right side, and no operands of a product");
  if ((input.matrix || input.right_side) && !study.takes_matrix)
    fail("the study ", study.name, " takes no linear system");
  if (input.right_side && !input.matrix) fail("a right side was given without its matrix");
  if (input.operands && !study.takes_operands) fail("the study ", study.name, " makes its own operands");
  if (input.actual && (study.name != "error" || !input.operands))
    fail("an actual result goes with the study error, and with the operands that gave it");
  for (const char* name : {"k", "size", "distribution", "range", "spread", "data"}) {
    if (input.operands && is_given(name))
      fail("option ", name, " shapes random operands, but operands were given; leave one or the other out");
  }
}

std::string Setup::text(std::string_view name) const {
  if (const auto found = given_.find(name); found != given_.end()) return found->second;
  const StudyOption* option = find_study_option(study_, name);
  return option != nullptr ? option->default_value : "";
}

std::vector<std::string> Setup::list(std::string_view name) const {
  const std::string whole = text(name);
  std::vector<std::string> items;
  for (std::size_t begin = 0; !whole.empty() && begin <= whole.size();) {
    const std::size_t end = std::min(whole.find(',', begin), whole.size());
    append_item(items, name, trimmed(std::string_view(whole).substr(begin, end - begin)));
    begin = end + 1;
  }
  return items;
}

std::vector<Index> Setup::integers(std::string_view name, Index least) const {
  return each(name, [&](const std::string& item) {
    const auto value = parse_integer<Index>(item);
    if (!value || *value < least || *value > largest_count)
      fail(detail::quoted(item), " is not an integer from ", least, " to ", largest_count);
    return *value;
  });
}

Index Setup::integer(std::string_view name, Index least) const { return only(name, integers(name, least)); }

std::vector<double> Setup::reals(std::string_view name) const {
  return each(name, [](const std::string& item) {
    double value = 0;
    read(item, value);
    if (!std::isfinite(value)) fail(detail::quoted(item), " is not a finite number");
    return value;
  });
}

std::uint64_t Setup::seed() const {
  const auto value = parse_integer<std::uint64_t>(text("seed"));
  if (!value) fail("option seed: ", detail::quoted(text("seed")), " is not an unsigned 64-bit integer");
  return *value + static_cast<std::uint64_t>(trial_);
}

Execution Setup::begin_part(Index part, Index parts) const {
  if (!steps_ || parts != parts_) {
    steps_.reset();
    steps_.emplace(parts_ = parts);
  }
  steps_->begin(part, 1 << 16);
  Execution execution = execution_;
  execution.progress = nullptr;
  return execution;
}

StudyOption seed_option() { return {"seed", "0", "The same seed gives the same table", "Trials"}; }

StudyOptions in_group(const std::string& group, StudyOptions options) {
  for (StudyOption& option : options) option.group = group;
  return options;
}

StudyOptions joined(std::initializer_list<StudyOptions> lists) {
  StudyOptions all;
  for (const StudyOptions& list : lists) all.insert(all.end(), list.begin(), list.end());
  std::stable_partition(all.begin(), all.end(),
                        [](const StudyOption& option) { return option.group.empty(); });
  return all;
}

}  // namespace tcnum::detail::lab
