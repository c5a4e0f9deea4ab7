#include "ptx/fuse/fuse.hpp"

namespace tcnum::ptx::detail {

void choose_as_ptxas(Code& /*code*/, const Card& /*card*/, bool /*fuses*/) {}

}  // namespace tcnum::ptx::detail
