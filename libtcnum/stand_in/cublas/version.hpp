// Which cuBLAS the program believes that it has.
#pragma once

#include <string>

namespace tcnum::detail::cublas {

/// That of NVIDIA's library, if the program has loaded one, and otherwise the one that was measured. Such as
/// "13.1.0".
const std::string& version_text();

}  // namespace tcnum::detail::cublas
