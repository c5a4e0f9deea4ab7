// How a call of cuBLAS ends.
#pragma once

#include <functional>

#include "stand_in/cublas/abi.hpp"
#include "stand_in/emulation/emulation.hpp"

namespace tcnum::detail::cublas {

/// Ends a call as cuBLAS would end it. The program may expect that, so it is no failure of the emulation.
struct Refusal : std::exception {
  explicit Refusal(Status given) : status(given) {}

  Status status;
};

inline void require(bool holds, Status otherwise = Status::invalid_value) {
  if (!holds) throw Refusal(otherwise);
}

/// What a pointer that must not be null points to.
template <class T>
T& target_of(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// The name that a program's source has for a symbol: "cublasSgemm" for "cublasSgemm_v2_64".
std::string_view routine_of(std::string_view symbol);

/// Runs the body of a call. An Error is reported as a failure of that routine.
Status serve(std::string_view symbol, const std::function<void()>& body);

/// The same for a call that hands the GPU work. It is counted, and fails once a kernel has.
Status serve_work(std::string_view symbol, const std::function<void()>& body);

}  // namespace tcnum::detail::cublas
