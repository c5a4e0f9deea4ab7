// The parameters of units, schedules and executions, as data. The command, C, Python and files all use these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tcnum/names.hpp"

namespace TCNUM_EXPORT tcnum {

/// One parameter and its value.
struct Field {
  enum class Type : std::uint8_t { text, integer, boolean, none, real };

  std::string name;   ///< Its keyword; in a unit, its path, such as "summation.alignment_bits".
  std::string value;  ///< "none" for an optional field that is not set.
  Type type = Type::text;

  friend bool operator==(const Field&, const Field&) = default;
};

/// How a command offers a parameter.
struct OptionSpec {
  std::string_view name;         ///< Such as "--split-k-size".
  std::string_view placeholder;  ///< Empty for a flag.
  std::string_view help;

  friend bool operator==(const OptionSpec&, const OptionSpec&) = default;
};

}  // namespace tcnum
