// The UNIT and SCHEDULE options of `tcnum matmul`, as data. Part of tcnum::io.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tcnum/catalog.hpp"
#include "tcnum/error.hpp"
#include "tcnum/schedule.hpp"

namespace TCNUM_EXPORT tcnum {

std::span<const OptionSpec> unit_options();
std::span<const OptionSpec> schedule_options();

/// What a user gave, as opposed to the defaults. An empty string means that one was not given.
struct Options {
  std::string gpu = {};
  std::string instruction = {};
  std::string reading = {};
  std::string model = {};     ///< The path of a model file.
  std::string baseline = {};  ///< "fma" or "exact".
  std::optional<Format> a = {};
  std::optional<Format> b = {};
  std::optional<Format> accumulator = {};
  bool sparse = false;
  std::vector<std::string> settings = {};  ///< Each is FIELD=VALUE, for set_field().

  std::string preset = {};
  /// Names and values, which are applied over the preset's schedule.
  std::vector<std::pair<std::string, std::string>> schedule = {};

  friend bool operator==(const Options&, const Options&) = default;
};

/// Records one of unit_options() or schedule_options(), by its name or its keyword. A flag takes no value.
void set_option(Options& options, std::string_view name, std::string_view value = {});

/// Reads words such as {"--gpu", "H100", "--in=bf16"}.
Options parse_options(std::span<const std::string> words);

/// What the operands tell about the unit, where the options leave it open.
struct OperandTraits {
  std::optional<Format> a = {};  ///< The file's own format, if it has one.
  std::optional<Format> b = {};
  Index k = 0;             ///< The rows of B.
  bool has_index = false;  ///< Selects a sparse row.
  /// With ue8m0, ue4m3, e4m3, or u8 for codes of whichever fits, selects a block-scaled row whose block gives
  /// `scale_columns` scales for `k`.
  std::optional<Format> scale = {};
  Index scale_columns = 0;

  friend bool operator==(const OperandTraits&, const OperandTraits&) = default;
};

struct ChosenUnit {
  Unit unit;
  const Instruction* row = nullptr;  ///< The catalog row that it starts from, if any.
  std::string name = {};             ///< For a report; safe to print.

  friend bool operator==(const ChosenUnit&, const ChosenUnit&) = default;
};

/// The valid unit that the options select. Throws an Error that says which option is missing or at odds.
ChosenUnit choose_unit(const Options& options, const OperandTraits& operands = {});

/// The valid schedule that the options give.
Schedule choose_schedule(const Options& options);

}  // namespace tcnum
