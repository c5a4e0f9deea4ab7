// Writing JSON, for the io component's own sources.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace tcnum::detail {

using Json = nlohmann::ordered_json;

/// Indented ASCII with no final newline: safe for a terminal, whatever the strings hold.
std::string dump(const Json& json);

}  // namespace tcnum::detail
