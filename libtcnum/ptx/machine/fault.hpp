#pragma once

#include "ptx/syntax/types.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::ptx::detail {

using FaultKind = KernelError::Kind;

/// What an action throws. The scheduler makes a KernelError of it, with the instruction and the thread.
struct Fault : std::runtime_error {
  Fault(FaultKind what, const std::string& text) : std::runtime_error(text), kind(what) {}

  FaultKind kind;
};

/// The parts go on from the instruction's name, as in "reads 4 bytes at ...".
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fault(FaultKind kind, const Parts&... parts) {
  throw Fault(kind, concat(parts...));
}

}  // namespace tcnum::ptx::detail
