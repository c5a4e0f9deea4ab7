// How a call of the runtime ends.
#pragma once

#include <cstdint>
#include <functional>

#include "stand_in/emulation/emulation.hpp"

namespace tcnum::detail::cudart {

/// cudaError_t. The driver's CUresult has the same numbers.
enum class Status : std::int32_t {  // NOLINT(performance-enum-size)
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_configuration = 9,
  invalid_pitch = 12,
  invalid_symbol = 13,
  invalid_direction = 21,
  insufficient_driver = 35,
  invalid_function = 98,
  no_device = 100,
  invalid_device = 101,
  no_kernel_image = 209,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  assertion = 710,
  already_registered = 712,
  not_registered = 713,
  misaligned_address = 716,
  launch_failure = 719,
  not_supported = 801,
  invalid_cluster_size = 912,
};

/// Ends a call as a card would end it. The program may expect that, so it is no failure of the emulation.
struct Refusal : std::exception {
  explicit Refusal(Status given) : status(given) {}

  Status status;
};

inline void require(bool holds, Status otherwise = Status::invalid_value) {
  if (!holds) throw Refusal(otherwise);
}

/// Hands a result to the caller.
template <class T>
void give(T* place, const std::type_identity_t<T>& value) {
  require(place != nullptr);
  *place = value;
}

/// Runs the body of a call, and keeps its error for cudaGetLastError(). An Error is reported as a failure.
Status serve(const std::function<void()>& body);

/// The same for a call that hands the GPU work or waits for it, which fails once a kernel has.
Status serve_work(const std::function<void()>& body);

/// A kernel has failed. Success clears that.
void set_kernel_status(Status status);

}  // namespace tcnum::detail::cudart
