#include "tcnum/schedule.hpp"

#include "model/read_value.hpp"

namespace tcnum {

namespace {

using detail::fail;

/// Calls `visit(option, member)` for every field.
void for_each_schedule_field(auto visit) {
  visit("--convert", &Schedule::convert);
  visit("--convert-overflow", &Schedule::convert_overflow);
  visit("--split-k-size", &Schedule::split_k_size);
  visit("--split-k-count", &Schedule::split_k_count);
  visit("--split-k-tile", &Schedule::split_k_tile);
  visit("--split-k-interleaved", &Schedule::split_k_interleaved);
  visit("--partial-format", &Schedule::partial_format);
  visit("--reduction", &Schedule::reduction);
  visit("--promote-every", &Schedule::promote_every);
  visit("--residue-first", &Schedule::residue_first);
  visit("--addend", &Schedule::addend);
  visit("--alpha", &Schedule::alpha);
  visit("--beta", &Schedule::beta);
  visit("--epilogue", &Schedule::epilogue);
  visit("--out", &Schedule::out);
  visit("--out-rounding", &Schedule::out_rounding);
  visit("--out-overflow", &Schedule::out_overflow);
  visit("--seed", &Schedule::seed);
}

}  // namespace

EnumNames enum_names(Reduction /*unused*/) {
  static constexpr std::string_view names[] = {"in-order", "reversed", "tree", "in-place"};
  return {"reduction", names};
}

EnumNames enum_names(Addend /*unused*/) {
  static constexpr std::string_view names[] = {"auto", "chain", "epilogue"};
  return {"place for C", names};
}

EnumNames enum_names(EpilogueOrder /*unused*/) {
  static constexpr std::string_view names[] = {"fused-alpha", "fused-beta", "late-c", "late-bias"};
  return {"epilogue", names};
}

void validate(const Schedule& schedule) {
  constexpr Index longest = Index{1} << 40;
  for (const auto& [name, length] :
       {std::pair{"split_k_size", schedule.split_k_size}, std::pair{"split_k_count", schedule.split_k_count},
        std::pair{"split_k_tile", schedule.split_k_tile},
        std::pair{"promote_every", schedule.promote_every}}) {
    if (length < 0 || length > longest) fail(name, " is ", length, "; it must be 1 to 2^40, or 0 for none");
  }
  if (schedule.residue_first < 0 || schedule.residue_first > 65536) {
    fail("residue_first is ", schedule.residue_first, "; it must be 1 to 65536, or 0 for none");
  }
  if (schedule.split_k_size > 0 && schedule.split_k_count > 0)
    fail("give split_k_size or split_k_count, not both");
  if (schedule.split_k_count == 0 && (schedule.split_k_tile > 0 || schedule.split_k_interleaved)) {
    fail("split_k_tile and split_k_interleaved need split_k_count");
  }
  if (schedule.split_k_interleaved && schedule.residue_first > 0) {
    fail("give split_k_interleaved or residue_first, not both");
  }
  if (schedule.partial_format) validate(*schedule.partial_format);
  if (schedule.out) validate(*schedule.out);
}

std::vector<std::string> to_options(const Schedule& schedule) {
  std::vector<std::string> options;
  const auto option = [&]<class T>(const char* name, T Schedule::*field) {
    const T& value = schedule.*field;
    if (value == Schedule{}.*field) return;
    options.emplace_back(name);
    if constexpr (requires { value.has_value(); }) {
      options.push_back(to_string(*value));
    } else if constexpr (!std::is_same_v<T, bool>) {
      options.push_back(detail::text_of(value));
    }
  };
  for_each_schedule_field(option);
  return options;
}

void set_field(Schedule& schedule, std::string_view name, std::string_view value) {
  std::vector<std::string_view> others;
  bool found = false;
  for_each_schedule_field([&](std::string_view option, auto field) {
    if (detail::folded(option) != detail::folded(name)) return others.push_back(option.substr(2));
    found = true;
    try {
      detail::read(value, schedule.*field);
    } catch (const Error& error) {
      fail(name, ": ", error.what());
    }
  });
  if (!found) fail("a schedule has no field ", detail::quoted(name), "; it has ", detail::join(others));
}

std::string to_string(const Schedule& schedule) {
  return schedule == Schedule{} ? "one chain" : detail::join(to_options(schedule), " ");
}

}  // namespace tcnum
