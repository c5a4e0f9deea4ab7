// The reports of check(), identify() and explain() as JSON. Part of tcnum::io; docs/guides/checking.md lists
// the keys.
#pragma once

#include <span>
#include <string>

#include "tcnum/check.hpp"
#include "tcnum/explain.hpp"
#include "tcnum/identify.hpp"

namespace TCNUM_EXPORT tcnum {

std::string to_json(const CheckResult& result);
std::string to_json(const Identification& identification);
/// With the events of these blocks. Throws if one does not exist.
std::string to_json(const Explanation& explanation, std::span<const Index> blocks);
/// With the events of notable_blocks().
std::string to_json(const Explanation& explanation);

}  // namespace tcnum
