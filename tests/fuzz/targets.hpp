// One fuzz target for each parser. Any input may be refused with an Error whose message is safe to print;
// anything else that goes wrong throws std::logic_error, or is for the sanitizers to find.
#pragma once

#include <span>
#include <string_view>

namespace tcnum::test {

struct FuzzTarget {
  std::string_view name;  ///< Also that of its folder in corpus/.
  void (*parse)(std::string_view bytes);

  /// Whether the bytes were accepted.
  bool run(std::string_view bytes) const;
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace tcnum::test
