// JSON for the io component's own sources.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tcnum::detail {

using Json = nlohmann::ordered_json;

/// Indented ASCII with no final newline: safe for a terminal, whatever the strings hold.
std::string dump(const Json& json);

/// Takes comments, and refuses a repeated key or deep nesting. Throws an Error with the line and the cause.
Json parse_json(std::string_view text);

}  // namespace tcnum::detail
