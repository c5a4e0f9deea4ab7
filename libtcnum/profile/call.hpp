// Calls in the one form in which profiles compare them.
#pragma once

#include "profile/habits.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::detail {

/// From a line of options.
LibraryCall parse_call(std::string_view line);
std::string options_of_call(const LibraryCall& call);

Format output_format(const LibraryCall& call);

/// Those of A and of B if they have no gaps.
std::pair<Index, Index> dense_strides(const LibraryCall& call);

/// With its default in each field that spells the default out, or that the library ignores. Throws if the
/// call is invalid.
LibraryCall normalised(LibraryCall call, const Habits& habits);

/// A normalised call without its sizes.
LibraryCall kind_of(LibraryCall call);

}  // namespace tcnum::detail
