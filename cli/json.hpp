#pragma once

#include <nlohmann/json.hpp>

#include "console.hpp"

namespace tcnum::cli {

using Json = nlohmann::ordered_json;

/// In ASCII, whatever bytes the strings hold.
inline void print_json(const Json& json) {
  print_line(json.dump(2, ' ', true, Json::error_handler_t::replace));
}

}  // namespace tcnum::cli
