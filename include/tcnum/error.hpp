#pragma once

#include <stdexcept>

namespace tcnum {

/// Bad input or a missing facility. The message says what was given and what would work.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A progress callback asked for the work to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace tcnum
