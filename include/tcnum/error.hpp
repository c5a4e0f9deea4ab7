// What the library throws.
#pragma once

#include <stdexcept>
#include <string>

#include "tcnum/export.h"

namespace TCNUM_EXPORT tcnum {

/// Bad input or a missing facility. The message says what was given and what would work.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option is missing, malformed or at odds with another.
class OptionError : public Error {
 public:
  using Error::Error;

  std::string field;        ///< Its keyword, such as "in_format" for --in.
  std::string in_keywords;  ///< The message, with every option spelled as its keyword.
};

/// A progress callback asked for the work to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace tcnum
