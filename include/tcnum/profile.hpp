// What a GPU's library does with a call. docs/pytorch.md says how much of this was measured.
#pragma once

#include <optional>
#include <string_view>

#include "tcnum/schedule.hpp"

namespace TCNUM_EXPORT tcnum {

/// A product, as a framework hands it to the vendor's library.
struct LibraryCall {
  Format operands = f16;  ///< As they are stored.
  bool has_c = false;
  double beta = 1;
  bool fast_accumulation = false;  ///< FP8 sums may stay in the unit throughout.

  friend bool operator==(const LibraryCall&, const LibraryCall&) = default;
};

/// The format in which the GPU's matrix units take operands that are stored in f32 or f64, if they do.
std::optional<Format> library_format(std::string_view gpu, const Format& stored, bool allows_tf32);

/// cuBLAS's schedule for the call, assuming that K is not split. `gpu` is empty for a unit of no known GPU.
Schedule library_schedule(std::string_view gpu, const LibraryCall& call);

}  // namespace tcnum
