#include "tcnum/execution.hpp"

namespace tcnum {

std::vector<std::string> cuda_devices() { return {}; }

}  // namespace tcnum
