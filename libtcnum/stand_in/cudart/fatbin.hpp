// The container in which nvcc embeds a source file's device code.
#pragma once

#include <string>
#include <vector>

namespace tcnum::detail::cudart {

struct EmbeddedPtx {
  std::string text;
  int capability = 0;  ///< That it was compiled for.
  /// A card would run machine code that was compiled for a later capability, perhaps from other lines.
  bool is_bypassed = false;
};

/// Of what a program gave __cudaRegisterFatBinary(), the PTX that suits a card best: one for each source
/// file. Throws if it is damaged.
std::vector<EmbeddedPtx> find_ptx(const void* wrapper, int capability);

}  // namespace tcnum::detail::cudart
