// libFuzzer's entry point. The variable TCNUM_FUZZ names the target.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "fuzz/targets.hpp"

namespace {

const tcnum::test::FuzzTarget& chosen_target() {
  const char* name = std::getenv("TCNUM_FUZZ");
  for (const auto& target : tcnum::test::fuzz_targets()) {
    if (name != nullptr && target.name == name) return target;
  }
  std::fputs("set TCNUM_FUZZ to the name of a folder in tests/fuzz/corpus\n", stderr);
  std::_Exit(2);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto& target = chosen_target();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
