// The schedules that libraries were seen to use. Which kernel a library runs depends on the shape, the
// alignment, the workspace and its version, so each preset says what it assumes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tcnum/schedule.hpp"

namespace TCNUM_EXPORT tcnum {

struct Preset {
  std::string name;
  std::string assumes;
  Schedule schedule;  ///< Copy it to set the output's format, alpha or beta.

  friend bool operator==(const Preset&, const Preset&) = default;
};

/// Valid until the program ends.
std::span<const Preset> presets();

/// By name, in any case and with '-' or '_'. Throws an Error that lists the names.
const Preset& find_preset(std::string_view name);

std::string to_string(const Preset& preset);

}  // namespace tcnum
