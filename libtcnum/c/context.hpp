// What the functions of the C interface share.
#pragma once

#include <atomic>
#include <exception>
#include <new>

#include "support/text.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/tcnum.h"
#include "tcnum/warnings.hpp"

struct tcnum_context {
  tcnum::Unit unit;
  tcnum::Schedule schedule;
  tcnum::Execution execution;
  tcnum::Schedule preset = {};
  std::string gpu = {};
  bool has_own_unit = false;                        ///< It is more than the GPU's usual one for its format.
  mutable std::atomic<std::uint64_t> products = 0;  ///< Since the seed was set.
};

namespace tcnum::detail {

/// Keeps the message for tcnum_last_error(), and returns the status.
tcnum_status record_failure(tcnum_status status, const char* message) noexcept;

/// Keeps the warnings for tcnum_last_warning().
void record_warnings(const std::vector<Warning>& warnings);

void record_note(const std::string& note);

MutableMatrixView view_from_c(const tcnum_matrix& matrix);
std::optional<MatrixView> optional_from_c(const tcnum_matrix* matrix);

/// Runs the body of a C function.
template <class Body>
tcnum_status with_status(Body body) noexcept {
  try {
    body();
    return TCNUM_OK;
  } catch (const OptionError& error) {
    return record_failure(TCNUM_INVALID, error.in_keywords.c_str());
  } catch (const Error& error) {
    return record_failure(TCNUM_INVALID, error.what());
  } catch (const std::bad_alloc&) {
    return record_failure(TCNUM_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record_failure(TCNUM_FAILED, error.what());
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(name, " is NULL");
  return pointer;
}

}  // namespace tcnum::detail
