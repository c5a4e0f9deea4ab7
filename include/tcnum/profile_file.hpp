// Profiles as JSON. Part of tcnum::io; docs/guides/profiles.md has the format.
#pragma once

#include <filesystem>
#include <string_view>

#include "tcnum/profile.hpp"

namespace TCNUM_EXPORT tcnum {

/// Throws an Error that names an unknown, repeated or invalid entry.
Profile profile_from_json(std::string_view text);

Profile read_profile_file(const std::filesystem::path& path);

/// The profile in a file, or that of a GPU by its name. If `gpu` is given too, it must be of the same
/// architecture; alone, it names the profile.
Profile choose_profile(std::string_view name_or_path, std::string_view gpu = {});

}  // namespace tcnum
