#include "shared_options.hpp"

#include <algorithm>

namespace tcnum::cli {
namespace {

void declare_option(Arguments& arguments, Options& options, const OptionSpec& spec) {
  declare_option(arguments, spec,
                 [&options, &spec](const std::string& value) { set_option(options, spec.name, value); });
}

void declare_group(Arguments& arguments, Options& options, const char* heading,
                   std::span<const OptionSpec> specs) {
  arguments.group(heading);
  for (const OptionSpec& spec : specs) declare_option(arguments, options, spec);
  arguments.group();
}

}  // namespace

void declare_option(Arguments& arguments, const OptionSpec& spec,
                    std::function<void(const std::string&)> set) {
  arguments.add({std::string(spec.name),
                 std::string(spec.placeholder),
                 std::string(spec.help),
                 {},
                 Need::optional,
                 spec.name == "--set",
                 std::move(set)});
}

void declare_unit(Arguments& arguments, Options& options) {
  declare_group(arguments, options, "Unit", unit_options());
}

void declare_schedule(Arguments& arguments, Options& options) {
  declare_group(arguments, options, "Schedule (what the kernel does around the instruction)",
                schedule_options());
}

void declare_options(Arguments& arguments, Options& options, std::initializer_list<std::string_view> names) {
  for (const auto specs : {unit_options(), schedule_options()}) {
    for (const OptionSpec& spec : specs) {
      if (std::count(names.begin(), names.end(), spec.name) > 0) declare_option(arguments, options, spec);
    }
  }
}

void declare_execution(Arguments& arguments, Execution& execution) {
  arguments.group("Execution (never changes a bit)");
  for (const OptionSpec& spec : execution_options())
    declare_option(arguments, spec,
                   [&execution, &spec](const std::string& value) { set_field(execution, spec.name, value); });
  arguments.group();
}

void declare_recipe(Arguments& arguments, Recipe& recipe) {
  arguments.option("--families", "NAME,...", "Only these kinds of input, such as ties,cancel",
                   recipe.families);
  arguments.option("--cases", "N", "Cases of each family (16)", recipe.cases);
  arguments.option("-m,--m", "M", "Rows of each case (8)", recipe.m);
  arguments.option("-n,--n", "N", "Columns of each case (8)", recipe.n);
  arguments.option("-k,--k", "K", "Length of each sum (whole instructions, with 128 products or more)",
                   recipe.k);
  arguments.option("--seed", "SEED", "The same seed gives the same inputs (0)", recipe.seed);
}

ChosenUnit select_unit(const Options& options) {
  ChosenUnit chosen = choose_unit(options);
  if (chosen.row != nullptr) note_evidence(*chosen.row);
  return chosen;
}

}  // namespace tcnum::cli
