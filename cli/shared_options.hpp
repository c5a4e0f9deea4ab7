// The options that commands share. A command holds those it needs, and passes declare() on to them.
#pragma once

#include "command.hpp"
#include "tcnum/generate.hpp"

namespace tcnum::cli {

/// `set` is given the value, which is empty for a flag.
void declare_option(Arguments& arguments, const OptionSpec& spec,
                    std::function<void(const std::string&)> set);

/// Options whose values are kept as text, to be set on a record that is not yet known.
class FieldSettings {
 public:
  void declare(Arguments& arguments, const OptionSpec& spec) {
    declare_option(arguments, spec, [this, &spec](const std::string& value) {
      given_.emplace_back(spec.name, spec.placeholder.empty() ? "true" : value);
    });
  }
  bool empty() const { return given_.empty(); }
  void apply(auto& record) const {
    for (const auto& [name, value] : given_) set_field(record, name, value);
  }

 private:
  std::vector<std::pair<std::string_view, std::string>> given_;
};

/// UNIT: --gpu, --instruction, --model, --baseline, --in, --acc, --sparse, --reading and --set.
void declare_unit(Arguments& arguments, Options& options);

/// SCHEDULE: --preset, and every option of to_options(). That includes --seed.
void declare_schedule(Arguments& arguments, Options& options);

/// Declares some of UNIT or SCHEDULE alone, such as {"--in", "--acc"}.
void declare_options(Arguments& arguments, Options& options, std::initializer_list<std::string_view> names);

/// --backend, --threads and --simd-target.
void declare_execution(Arguments& arguments, Execution& execution);

/// --families, --cases, -m, -n, -k and --seed.
void declare_recipe(Arguments& arguments, Recipe& recipe);

/// choose_unit() for a command without operands, with the notice about its evidence.
ChosenUnit select_unit(const Options& options);

}  // namespace tcnum::cli
