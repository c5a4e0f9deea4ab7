// The registers that the machine sets, such as %tid.x.
#pragma once

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

struct Special {
  std::function<std::uint64_t(const Warp&, int lane)> value =
      {};                 ///< Empty for a clock, and if there is no such register.
  bool varies = false;    ///< On a card, from run to run.
  bool is_clock = false;  ///< It advances each time that it is read, so that a loop which waits for it ends.
};

Special find_special(std::string_view name);

struct Ticks {
  std::uint64_t count = 0;
  std::uint64_t next() { return count += 1000; }
};

}  // namespace tcnum::ptx::detail
